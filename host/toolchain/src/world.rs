//! An interpreter's world, as its glue and its guest's bindings need to know it.
//!
//! Both are made from the WIT, so a new host function needs no code here or in the guest.

use serde_json::{Value, json};
use wasm_encoder::{InstructionSink, MemArg, ValType};
use wit_parser::abi::{AbiVariant, WasmSignature, WasmType};
use wit_parser::{
    Function, FunctionKind, Handle, Resolve, Type, TypeDef, TypeDefKind, TypeId, TypeOwner,
    WorldId, WorldItem,
};

use crate::python::link::{Result, unsupported};

pub(crate) struct World {
    pub resolve: Resolve,
    pub id: WorldId,
    /// The host's functions. The guest names one by its place here.
    pub imports: Vec<CoreFunction>,
    pub exports: Vec<CoreFunction>,
}

/// A function as a core module imports or exports it.
pub(crate) struct CoreFunction {
    /// Empty for an export.
    pub module: String,
    pub name: String,
    pub signature: WasmSignature,
    description: Value,
}

impl World {
    pub fn new(resolve: Resolve, id: WorldId) -> Result<Self> {
        let (mut imports, mut exports) = (Vec::new(), Vec::new());
        for (key, item) in &resolve.worlds[id].imports {
            let WorldItem::Interface { id, .. } = item else { continue };
            let (interface, module) = (&resolve.interfaces[*id], resolve.name_world_key(key));
            for function in interface.functions.values() {
                let mut import = core_function(&resolve, &module, function)?;
                import.description["interface"] = json!(interface.name);
                imports.push(import);
            }
            for (name, ty) in &interface.types {
                if resolve.types[*ty].kind == TypeDefKind::Resource {
                    imports.push(destructor(&module, name, *ty));
                }
            }
        }
        for item in resolve.worlds[id].exports.values() {
            let WorldItem::Function(function) = item else { return unsupported(item) };
            exports.push(core_function(&resolve, "", function)?);
        }
        Ok(Self { resolve, id, imports, exports })
    }

    /// The types and functions, for the guest. A type is a name, or a place in `types`.
    pub fn interfaces(&self) -> Result<Value> {
        let types = self.resolve.types.iter().map(|(_, ty)| self.describe_type(ty));
        let all = |functions: &[CoreFunction]| -> Value {
            functions.iter().map(|function| function.description.clone()).collect()
        };
        Ok(json!({
            "types": types.collect::<Result<Value>>()?,
            "imports": all(&self.imports),
            "exports": all(&self.exports),
        }))
    }

    fn describe_type(&self, ty: &TypeDef) -> Result<Value> {
        let member = |name: &str, ty: Option<&Type>| json!([name, ty.map(reference)]);
        let unnamed = |ty: Option<&Type>| member("", ty);
        let (kind, members): (_, Vec<_>) = match &ty.kind {
            TypeDefKind::Record(it) => {
                ("record", it.fields.iter().map(|it| member(&it.name, Some(&it.ty))).collect())
            }
            TypeDefKind::Variant(it) => {
                ("variant", it.cases.iter().map(|it| member(&it.name, it.ty.as_ref())).collect())
            }
            TypeDefKind::Enum(it) => {
                ("enum", it.cases.iter().map(|it| member(&it.name, None)).collect())
            }
            TypeDefKind::Flags(it) => {
                ("flags", it.flags.iter().map(|it| member(&it.name, None)).collect())
            }
            TypeDefKind::Tuple(it) => ("tuple", it.types.iter().map(Some).map(unnamed).collect()),
            TypeDefKind::Result(it) => {
                ("result", vec![unnamed(it.ok.as_ref()), unnamed(it.err.as_ref())])
            }
            TypeDefKind::Option(it) => ("option", vec![unnamed(Some(it))]),
            TypeDefKind::List(it) => ("list", vec![unnamed(Some(it))]),
            TypeDefKind::Type(it) => ("alias", vec![unnamed(Some(it))]),
            TypeDefKind::Handle(Handle::Own(it) | Handle::Borrow(it)) => {
                ("alias", vec![unnamed(Some(&Type::Id(*it)))])
            }
            TypeDefKind::Resource => ("resource", Vec::new()),
            other => return unsupported(other),
        };
        let interface = match ty.owner {
            TypeOwner::Interface(id) => self.resolve.interfaces[id].name.as_deref(),
            _ => None,
        };
        Ok(json!({ "kind": kind, "name": ty.name, "interface": interface, "members": members }))
    }
}

fn core_function(resolve: &Resolve, module: &str, function: &Function) -> Result<CoreFunction> {
    let is_export = module.is_empty();
    let variant = if is_export { AbiVariant::GuestExport } else { AbiVariant::GuestImport };
    let signature = resolve.wasm_signature(variant, function);
    if signature.indirect_params || (is_export && !signature.retptr) {
        return unsupported(&function.name);
    }
    let resource = match function.kind {
        FunctionKind::Freestanding => None,
        FunctionKind::Method(resource) => Some(resource.index()),
        _ => return unsupported(&function.name),
    };
    let parameters: Value = function.params.iter().map(|it| reference(&it.ty)).collect();
    let description = json!({
        "name": function.item_name(),
        "resource": resource,
        "parameters": parameters,
        "result": function.result.as_ref().map(reference),
    });
    Ok(CoreFunction { module: module.into(), name: function.name.clone(), signature, description })
}

fn destructor(module: &str, resource_name: &str, resource: TypeId) -> CoreFunction {
    let signature = WasmSignature {
        params: vec![WasmType::I32],
        results: Vec::new(),
        indirect_params: false,
        retptr: false,
    };
    let description = json!({
        "name": "_drop", "resource": resource.index(), "parameters": ["u32"], "result": null,
    });
    let name = format!("[resource-drop]{resource_name}");
    CoreFunction { module: module.into(), name, signature, description }
}

fn reference(ty: &Type) -> Value {
    match ty {
        Type::Id(id) => id.index().into(),
        primitive => format!("{primitive:?}").to_lowercase().into(),
    }
}

pub(crate) fn load<'c, 's>(
    code: &'c mut InstructionSink<'s>,
    ty: ValType,
    offset: u32,
) -> &'c mut InstructionSink<'s> {
    match ty {
        ValType::I64 => code.i64_load(at(offset)),
        ValType::F32 => code.f32_load(at(offset)),
        ValType::F64 => code.f64_load(at(offset)),
        _ => code.i32_load(at(offset)),
    }
}

pub(crate) fn store<'c, 's>(
    code: &'c mut InstructionSink<'s>,
    ty: ValType,
    offset: u32,
) -> &'c mut InstructionSink<'s> {
    match ty {
        ValType::I64 => code.i64_store(at(offset)),
        ValType::F32 => code.f32_store(at(offset)),
        ValType::F64 => code.f64_store(at(offset)),
        _ => code.i32_store(at(offset)),
    }
}

pub(crate) fn core_type(signature: &WasmSignature) -> wasm_encoder::FuncType {
    let core = |ty: &WasmType| match ty {
        WasmType::I32 | WasmType::Pointer | WasmType::Length => ValType::I32,
        WasmType::I64 | WasmType::PointerOrI64 => ValType::I64,
        WasmType::F32 => ValType::F32,
        WasmType::F64 => ValType::F64,
    };
    wasm_encoder::FuncType::new(
        signature.params.iter().map(core),
        signature.results.iter().map(core),
    )
}

fn at(offset: u32) -> MemArg {
    MemArg { offset: offset.into(), align: 0, memory_index: 0 }
}
