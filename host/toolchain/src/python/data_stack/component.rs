//! The component: the glue, the preview 1 adapter, and an import of the image's code.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasm_encoder::{
    ComponentImportSection, ComponentSection, ComponentTypeRef, ConstExpr, CoreTypeSection,
    ElementSection, Elements, EntityType, ImportSection, InstanceSection, ModuleArg, ModuleSection,
    ModuleType, ValType,
};
use wasmparser::{ComponentAlias, Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use super::description::World;
use super::glue::{self, IMAGE_FUNCTIONS};
use crate::python::link::Result;
use crate::python::link::module::Module;

/// The name under which the component imports the code.
const IMAGE: &str = "image";
const GLUE: &str = "glue";

pub(super) fn encode(image: &Module, world: &World) -> Result<Vec<u8>> {
    let mut glue = glue::encode(image, world)?;
    embed_component_metadata(&mut glue, &world.resolve, world.id, StringEncoding::UTF8)?;
    let mut component = ComponentEncoder::default()
        .module(&glue)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .validate(true)
        .encode()?;

    let Census { types, modules, instances, glue } = Census::of(&component)?;
    let glue = ModuleArg::Instance(glue.ok_or("the component does not hold the glue")?);
    let mut type_section = CoreTypeSection::new();
    type_section.ty().module(&code_type(image)?);
    type_section.append_to_component(&mut component);
    let mut imports = ComponentImportSection::new();
    imports.import(IMAGE, ComponentTypeRef::Module(types)).append_to_component(&mut component);
    ModuleSection(&table_filler()).append_to_component(&mut component);

    let mut sources: Vec<_> = image.imports.iter().map(|import| import.module).collect();
    sources.push(glue::MEMORY.0);
    sources.dedup();
    InstanceSection::new()
        .instantiate(modules, sources.into_iter().map(|module| (module, glue)))
        .instantiate(modules + 1, [(IMAGE, ModuleArg::Instance(instances)), (GLUE, glue)])
        .append_to_component(&mut component);
    Ok(component)
}

/// How many core items a component has, so that more can follow them.
#[derive(Default)]
struct Census {
    types: u32,
    modules: u32,
    instances: u32,
    /// The index of the glue's instance.
    glue: Option<u32>,
}

impl Census {
    fn of(component: &[u8]) -> Result<Self> {
        let (mut census, mut depth) = (Self::default(), 0);
        for payload in Parser::new(0).parse_all(component) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                _ if depth > 1 => {}
                Payload::CoreTypeSection(section) => census.types += section.count(),
                Payload::ModuleSection { .. } => census.modules += 1,
                Payload::InstanceSection(section) => census.instances += section.count(),
                Payload::ComponentAliasSection(section) => {
                    for alias in section {
                        if let ComponentAlias::CoreInstanceExport { instance_index, name, .. } =
                            alias?
                            && name == glue::REALLOC
                        {
                            census.glue = Some(instance_index);
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(census)
    }
}

/// The imports and exports of the module that `code::extract` makes.
fn code_type(image: &Module) -> Result<ModuleType> {
    let mut module = ModuleType::new();
    for (name, parameters, results) in IMAGE_FUNCTIONS {
        let ty = EntityType::Function(module.type_count());
        module.ty().function(vec![ValType::I32; parameters], vec![ValType::I32; results]);
        module.export(name, ty);
    }
    for import in &image.imports {
        let ty = EntityType::Function(module.type_count());
        module.ty().func_type(&glue::imported_type(image, import)?);
        module.import(import.module, import.name, ty);
    }
    module.import(glue::MEMORY.0, glue::MEMORY.1, glue::memory_type().into());
    Ok(module)
}

/// A module that puts the image's functions in the glue's table.
fn table_filler() -> wasm_encoder::Module {
    let mut imports = ImportSection::new();
    for (ty, (name, ..)) in (0..).zip(IMAGE_FUNCTIONS) {
        imports.import(IMAGE, name, EntityType::Function(ty));
    }
    let functions = Elements::Functions((0..imports.len()).collect());
    imports.import(GLUE, glue::TABLE, glue::table_type());
    let mut module = wasm_encoder::Module::new();
    module.section(&glue::image_function_types()).section(&imports);
    module.section(ElementSection::new().active(None, &ConstExpr::i32_const(0), functions));
    module
}
