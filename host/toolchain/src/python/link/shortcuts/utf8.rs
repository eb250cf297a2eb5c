//! Opens and reads a file of UTF-8 without running Python code.
//!
//! For each text file, CPython looks its codec up by name and makes a decoder, whose class is
//! written in Python. These wrappers lend it a decoder that no other file is using, and decode a
//! whole file themselves. `neuron_guest/snapshot/utf8.py` has the objects.
//!
//! So a patch to this one codec is passed over here, as CPython passes it over in `bytes.decode`
//! and when it writes a text file.

use wasm_encoder::BlockType::Empty;
use wasm_encoder::{Function, InstructionSink, ValType};

use super::objects::{BYTES, LENGTH, REFERENCES, TYPE};
use crate::python::link::Result;
use crate::python::link::graph::Graph;
use crate::python::link::wrap::{Wrapped, Writer, at};

const MARKER: &[u8] = b"\xf7neuron\xf8\xf9 utf8 \xfa";

// Fields of the record, each the address of an object.
const CODEC: u32 = 16;
/// The name of the attribute in which a decoder keeps the start of a character.
const BUFFER: u32 = 20;
const NO_BYTES: u32 = 24;
const DECODERS: [u32; 2] = [28, 32];

/// A field of the pinned CPython's `nldecoder_object`.
const INNER_DECODER: u32 = 8;

pub(super) fn shortcuts(graph: &Graph) -> Result<[(String, Writer); 3]> {
    let (record, none) = (graph.only_marked(MARKER)?, graph.address_of("_Py_NoneStruct")?);
    Ok([
        ("_PyCodec_LookupTextEncoding".into(), Box::new(move |it| find_codec(it, record))),
        ("_PyCodecInfo_GetIncrementalDecoder".into(), Box::new(move |it| lend(it, record))),
        (
            "_PyIncrementalNewlineDecoder_decode".into(),
            Box::new(move |it| decode(it, record, none)),
        ),
    ])
}

fn find_codec(wrapped: &Wrapped, record: i32) -> Result<Function> {
    let name = 0;
    let mut function = Function::new([]);
    let code = &mut function.instructions();
    code.block(Empty);
    leave_unless_spelled(code, name, "utf-8");
    code.i32_const(record).i32_load(at(CODEC)).call(wrapped.function("Py_NewRef")?).return_().end();
    wrapped.pass_on(code).end();
    Ok(function)
}

fn lend(wrapped: &Wrapped, record: i32) -> Result<Function> {
    let [codec, errors, decoder] = [0, 1, 2];
    let mut function = Function::new([(1, ValType::I32)]);
    let code = &mut function.instructions();

    code.block(Empty).local_get(codec).i32_const(record).i32_load(at(CODEC)).i32_ne().br_if(0);
    leave_unless_spelled(code, errors, "strict");
    code.block(Empty);
    for field in DECODERS {
        code.i32_const(record).i32_load(at(field)).local_tee(decoder);
        code.i32_load(at(REFERENCES)).i32_const(1).i32_eq().br_if(0);
    }
    code.br(1).end();
    // Its last file may have been closed in the middle of a character.
    code.local_get(decoder).i32_const(record).i32_load(at(BUFFER));
    code.i32_const(record).i32_load(at(NO_BYTES)).call(wrapped.function("PyObject_SetAttr")?);
    code.if_(Empty).i32_const(0).return_().end();
    code.local_get(decoder).call(wrapped.function("Py_NewRef")?).return_().end();

    wrapped.pass_on(code).end();
    Ok(function)
}

/// Decodes the last bytes for a lent decoder that has none left over. The original, which takes
/// text if its inner decoder is `None`, then translates the line ends.
fn decode(wrapped: &Wrapped, record: i32, none: i32) -> Result<Function> {
    let [outer, input, is_last, inner, left_over, text, result] = [0, 1, 2, 3, 4, 5, 6];
    let release = wrapped.function("Py_DecRef")?;
    let mut function = Function::new([(4, ValType::I32)]);
    let code = &mut function.instructions();

    code.block(Empty).local_get(is_last).i32_eqz().br_if(0);
    code.local_get(outer).i32_load(at(INNER_DECODER)).local_set(inner);
    for field in DECODERS {
        code.local_get(inner).i32_const(record).i32_load(at(field)).i32_ne();
    }
    code.i32_and().br_if(0);
    code.local_get(input).i32_load(at(TYPE));
    code.i32_const(record).i32_load(at(NO_BYTES)).i32_load(at(TYPE)).i32_ne().br_if(0);
    code.local_get(inner).i32_const(record).i32_load(at(BUFFER));
    code.call(wrapped.function("PyObject_GetAttr")?).local_tee(left_over).call(release);
    code.local_get(left_over).i32_eqz().if_(Empty).i32_const(0).return_().end();
    code.local_get(left_over).i32_const(record).i32_load(at(NO_BYTES)).i32_ne().br_if(0);

    code.local_get(input).i32_const(BYTES).i32_add().local_get(input).i32_load(at(LENGTH));
    code.i32_const(0).call(wrapped.function("PyUnicode_DecodeUTF8")?).local_tee(text);
    // The decoder raises the error again, with the traceback that programs know.
    code.i32_eqz().if_(Empty).call(wrapped.function("PyErr_Clear")?).br(1).end();

    code.local_get(outer).i32_const(none).i32_store(at(INNER_DECODER));
    code.local_get(outer).local_get(text).local_get(is_last).call(wrapped.original);
    code.local_set(result).local_get(outer).local_get(inner).i32_store(at(INNER_DECODER));
    code.local_get(text).call(release).local_get(result).return_().end();

    wrapped.pass_on(code).end();
    Ok(function)
}

/// Leaves the block unless the local `string` points at this C string.
fn leave_unless_spelled(code: &mut InstructionSink, string: u32, text: &str) {
    code.local_get(string).i32_eqz().br_if(0);
    for (offset, byte) in (0..).zip(text.bytes().chain([0])) {
        code.local_get(string).i32_load8_u(at(offset)).i32_const(byte.into()).i32_ne().br_if(0);
    }
}
