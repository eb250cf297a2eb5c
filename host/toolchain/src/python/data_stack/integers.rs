//! Makes numpy's default integer 64 bits wide, as it is on Linux.
//!
//! numpy takes it from the size of a pointer, so here `np.arange(100_000).sum()` would overflow in
//! silence. Indices stay at 32 bits. `data_stack/integers.py` does the rest.

use crate::python::link::Result;

/// A function of ours that numpy asks before it refuses to convert an array: it takes the array,
/// the type and the casting rule. Unless a hook answers, it says no.
pub(super) const MAY_NARROW: &str = "may_narrow";
/// The function that converts, and the one that it asks first.
pub(super) const CONVERTER: &str = "PyArray_FromArray";
pub(super) const CAN_CAST: &str = "PyArray_CanCastArrayTo";

// numpy's numbers for its types.
const INT32: u8 = 7;
const UINT32: u8 = 8;
const INT64: u8 = 9;
const UINT64: u8 = 10;

const CALL: u8 = 0x10;
const LOCAL_SET: u8 = 0x21;
const CONST: u8 = 0x41;
const AT_MOST: u8 = 0x4d;

/// The addresses of numpy's pointers to two of its type classes.
const INDEX_CLASS: u32 = 27_642_972;
const INT64_CLASS: u32 = 27_642_932;

/// The type in which sums and products of each small integer type are taken.
const SUM_TYPES: (u32, [u8; 9], [u8; 9]) = (
    22_081_920,
    [UINT32, INT32, UINT32, INT32, UINT32, INT32, UINT32, INT32, UINT32],
    [UINT64, INT64, UINT64, INT64, UINT64, INT64, UINT64, INT64, UINT64],
);

/// Changes the constants in the function with this name, if it is one that chooses the type.
pub(super) fn widen_code(name: &str, body: &mut [u8]) -> Result<()> {
    match name {
        "_convert_from_any" | "int_default_descriptor" | "PyArray_ArangeObj" => {
            replace(body, &[CONST, INT32, CALL], &[CONST, INT64, CALL], 1)
        }
        // It makes the array that stands for a Python integer in `np.power(10, 10)` and the like.
        "_multiarray_umath_exec" => replace(body, &[CONST, INT32, CALL], &[CONST, INT64, CALL], 1),
        "discover_descriptor_from_pylong" => replace(body, &[CONST, INT32], &[CONST, INT64], 2),
        "int_common_dtype" => replace(body, &padded(INDEX_CLASS), &padded(INT64_CLASS), 2),
        "reducelike_promote_and_resolve" => {
            replace(body, &[CONST, INT32, LOCAL_SET], &[CONST, INT64, LOCAL_SET], 1)?;
            // The size in bytes up to which a type counts as small.
            replace(body, &[CONST, 3, AT_MOST], &[CONST, 7, AT_MOST], 1)
        }
        _ => Ok(()),
    }
}

/// Changes the table that goes with the code, if it is in the data that begins at `start`.
pub(super) fn widen_data(start: u32, data: &mut [u8]) -> Result<()> {
    let (address, old, new) = SUM_TYPES;
    let at = address.checked_sub(start).map(|at| at as usize);
    let table = at.and_then(|at| data.get_mut(at..at + old.len()));
    table.map_or(Ok(()), |table| replace(table, &old, &new, 1))
}

/// Makes the one call of the function `old` in `body` a call of `new`.
pub(super) fn redirect(body: &mut [u8], old: u32, new: u32) -> Result<()> {
    let call = |function| [&[CALL][..], &padded(function)].concat();
    replace(body, &call(old), &call(new), 1)
}

/// A number as the linker writes those that it relocates.
fn padded(number: u32) -> [u8; 5] {
    std::array::from_fn(|nth| (number >> (7 * nth)) as u8 & 0x7f | if nth < 4 { 0x80 } else { 0 })
}

/// Replaces bytes with as many others. Another `count` means that this is not the pinned image.
fn replace(bytes: &mut [u8], old: &[u8], new: &[u8], count: usize) -> Result<()> {
    let windows = bytes.windows(old.len()).enumerate();
    let places: Vec<_> = windows.filter(|(_, it)| *it == old).map(|(at, _)| at).collect();
    if places.len() != count {
        return Err(format!("found {old:02x?} {} times, and not {count}", places.len()).into());
    }
    for at in places {
        bytes[at..at + old.len()].copy_from_slice(new);
    }
    Ok(())
}
