//! Optimises the merged module as a whole, which its libraries' compiler could not.
//!
//! Metering makes calls dear: each one stores and reloads the fuel, and checks it on entry. CPython
//! is made of small functions, so most of the gain is from [`inline`]. No function is added, moved
//! or removed, and every loop and remaining call is still metered.

mod addresses;
mod branches;
mod file_names;
mod inline;
mod pointers;
mod unused;

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{CodeSection, RawSection};
use wasmparser::{FuncType, Operator, Parser, Payload, ValType};

use super::Result;
use super::module::{Module, all};

/// A function's code, in a form that is easy to change.
#[derive(Clone)]
struct Body<'a> {
    /// The type of each local variable, parameters first.
    locals: Vec<ValType>,
    parameters: usize,
    code: Vec<Operator<'a>>,
}

impl Body<'_> {
    /// The index of the function in each direct call.
    fn callees(&self) -> impl Iterator<Item = u32> {
        self.code.iter().filter_map(|operator| match operator {
            Operator::Call { function_index } => Some(*function_index),
            _ => None,
        })
    }

    fn add_local(&mut self, ty: ValType) -> u32 {
        self.locals.push(ty);
        self.locals.len() as u32 - 1
    }
}

/// The functions that a module defines, by their index.
struct Functions<'m, 'a> {
    module: &'m Module<'a>,
    /// The index of the first. Those before it are imported.
    first: u32,
    bodies: Vec<Body<'a>>,
}

impl<'m, 'a> Functions<'m, 'a> {
    fn read(module: &'m Module<'a>) -> Result<Self> {
        let mut bodies = Vec::new();
        for (body, ty) in module.bodies.iter().zip(&module.functions) {
            let mut locals = module.types[*ty as usize].params().to_vec();
            let parameters = locals.len();
            for (count, ty) in all(body.get_locals_reader()?)? {
                locals.extend(std::iter::repeat_n(ty, count as usize));
            }
            bodies.push(Body { locals, parameters, code: all(body.get_operators_reader()?)? });
        }
        let is_function = |it: &&wasmparser::Import| matches!(it.ty, wasmparser::TypeRef::Func(_));
        Ok(Self { module, first: module.imports.iter().filter(is_function).count() as u32, bodies })
    }

    /// Where a function lies in `bodies`, unless it is imported.
    fn place(&self, index: u32) -> Option<usize> {
        index.checked_sub(self.first).map(|place| place as usize)
    }

    fn name(&self, place: usize) -> &'a str {
        self.module.function_names.get(&(self.first + place as u32)).copied().unwrap_or_default()
    }

    fn ty(&self, place: usize) -> &'m FuncType {
        &self.module.types[self.module.functions[place] as usize]
    }

    fn place_of(&self, name: &str) -> Result<usize> {
        let place = (0..self.bodies.len()).rfind(|place| self.name(*place) == name);
        Ok(place.ok_or_else(|| format!("there is no `{name}`"))?)
    }

    fn index_of(&self, name: &str) -> Result<u32> {
        Ok(self.first + self.place_of(name)? as u32)
    }

    fn encode(self) -> Result<CodeSection> {
        let mut section = CodeSection::new();
        for Body { locals, parameters, code } in self.bodies {
            let locals = locals[parameters..].iter().map(|ty| RoundtripReencoder.val_type(*ty));
            let locals = locals.collect::<std::result::Result<Vec<_>, _>>()?;
            let mut function = wasm_encoder::Function::new_with_locals_types(locals);
            for operator in code {
                function.instruction(&RoundtripReencoder.instruction(operator)?);
            }
            section.function(&function);
        }
        Ok(section)
    }
}

/// A module that does what `bytes` does, in less time.
pub(super) fn module(bytes: &[u8]) -> Result<Vec<u8>> {
    let module = Module::read(bytes)?;
    let mut functions = Functions::read(&module)?;
    functions.bodies.iter_mut().for_each(addresses::fold);
    file_names::skip_type_error(&mut functions)?;
    pointers::call_directly(&mut functions)?;
    // Calls in dead code must not count against inlining, which then leaves more code dead.
    unused::empty(&mut functions)?;
    inline::everywhere(&mut functions);
    unused::empty(&mut functions)?;
    functions.bodies.iter_mut().for_each(branches::straighten);
    let code = functions.encode()?;

    let mut optimised = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(bytes) {
        let payload = payload?;
        if let Payload::CodeSectionStart { .. } = payload {
            optimised.section(&code);
        } else if let Some((id, range)) = payload.as_section() {
            optimised.section(&RawSection { id, data: &bytes[range] });
        }
    }
    Ok(optimised.finish())
}
