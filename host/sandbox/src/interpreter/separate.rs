//! Takes the memory out of an interpreter's component, so that its code suits every snapshot.
//!
//! The component comes to import a core module, whose memory it uses in place of its own.

use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode, ReencodeComponent, RoundtripReencoder};
use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, Component, ComponentAliasSection,
    ComponentExportKind, ComponentExportSection, ComponentImportSection, ComponentSectionId,
    ComponentTypeRef, ComponentTypeSection, ComponentValType, CoreTypeSection, ExportKind,
    ExportSection, ImportSection, InstanceSection, Module, ModuleArg, ModuleSection, ModuleType,
    PrimitiveValType, RawSection,
};
use wasmparser::{
    Chunk, DataKind, Instance, KnownCustom, Name, Operator, Parser, Payload, TypeRef, Validator,
    WasmFeatures,
};
use wasmtime::{Result, bail, ensure, format_err};

use super::memory::{self, FORGET_DESCRIPTORS, MAIN, MEMORY, PAGE_BYTES, READ_MEMORY, SNAPSHOT};

/// The two halves of an interpreter.
pub(super) struct Separated {
    pub(super) component: Vec<u8>,
    /// What its memory starts as.
    pub(super) memory: Vec<u8>,
}

pub(super) fn separate(original: &[u8]) -> Result<Separated> {
    ensure!(Parser::is_component(original), "it is not a component");
    let sections = sections(original)?;
    let (mut main, mut modules) = (None, 0);
    for payload in &sections {
        match payload {
            Payload::ComponentImportSection(imports) => {
                for import in imports.clone() {
                    let is_module = matches!(import?.ty, wasmparser::ComponentTypeRef::Module(_));
                    modules += u32::from(is_module);
                }
            }
            Payload::ModuleSection { unchecked_range: range, .. } => {
                if let Some(found) = Main::read(&original[range.clone()], modules)? {
                    ensure!(main.replace(found).is_none(), "it has several memories");
                }
                modules += 1;
            }
            _ => {}
        }
    }
    let main = main.ok_or_else(|| format_err!("it has no memory"))?;

    let mut component = Component::new();
    import_snapshot(&mut component, &main);
    // The snapshot's instance is the first.
    let (mut instances, mut main_instance) = (1, None);
    for payload in sections {
        match payload {
            Payload::ModuleSection { unchecked_range: range, .. } => {
                let module = &original[range];
                let is_main = std::ptr::eq(module, main.original);
                let data = if is_main { main.module.as_slice() } else { module };
                component.section(&RawSection { id: ComponentSectionId::CoreModule.into(), data });
            }
            Payload::ComponentImportSection(section) => {
                let mut imports = ComponentImportSection::new();
                Shift.parse_component_import_section(&mut imports, section)?;
                component.section(&imports);
            }
            Payload::ComponentAliasSection(section) => {
                let mut aliases = ComponentAliasSection::new();
                Shift.parse_component_alias_section(&mut aliases, section)?;
                component.section(&aliases);
            }
            Payload::InstanceSection(section) => {
                let mut shifted = InstanceSection::new();
                for instance in section {
                    match instance? {
                        Instance::Instantiate { module_index, args }
                            if module_index == main.index =>
                        {
                            let own = args.iter().map(|arg| (arg.name, arg.index + 1));
                            let all = own.chain([(SNAPSHOT, 0)]);
                            let all = all.map(|(name, at)| (name, ModuleArg::Instance(at)));
                            shifted.instantiate(module_index + 1, Vec::from_iter(all));
                            main_instance = Some(instances);
                        }
                        other => Shift.parse_instance(&mut shifted, other)?,
                    }
                    instances += 1;
                }
                component.section(&shifted);
            }
            // Names would now belong to other indices.
            Payload::CustomSection(_) => {}
            other => {
                if let Some((id, range)) = other.as_section() {
                    component.section(&RawSection { id, data: &original[range] });
                }
            }
        }
    }
    let main_instance = main_instance.ok_or_else(|| format_err!("its memory is never made"))?;
    export_memory(&mut component, &main, main_instance)?;
    Ok(Separated { component: component.finish(), memory: main.memory })
}

/// The component's own sections, without those of what is nested in it.
fn sections(mut rest: &[u8]) -> Result<Vec<Payload<'_>>> {
    let (mut parser, mut sections) = (Parser::new(0), Vec::new());
    loop {
        let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
            bail!("it is cut short")
        };
        let nested = match &payload {
            Payload::End(_) => return Ok(sections),
            Payload::ModuleSection { unchecked_range: range, .. }
            | Payload::ComponentSection { unchecked_range: range, .. } => range.len(),
            _ => 0,
        };
        rest = rest.get(consumed + nested..).ok_or_else(|| format_err!("it is cut short"))?;
        sections.push(payload);
    }
}

/// The core module that defined the memory.
struct Main<'a> {
    original: &'a [u8],
    index: u32,
    /// The same module, with the memory imported and without its data.
    module: Module,
    memory: Vec<u8>,
    can_forget_descriptors: bool,
}

impl<'a> Main<'a> {
    /// None for a module that defines no memory.
    fn read(original: &'a [u8], index: u32) -> Result<Option<Self>> {
        let payloads = Parser::new(0).parse_all(original).collect::<Result<Vec<_>, _>>()?;
        let Some(memory) = initial_memory(&payloads)? else { return Ok(None) };
        let forget_descriptors = function_named(&payloads, FORGET_DESCRIPTORS)?;

        let mut imports = ImportSection::new();
        imports.import(SNAPSHOT, MEMORY, memory::of_pages((memory.len() / PAGE_BYTES) as u64));
        let mut module = Module::new();
        for payload in payloads {
            match payload {
                Payload::ImportSection(section) => {
                    for import in section.clone().into_imports() {
                        ensure!(!matches!(import?.ty, TypeRef::Memory(_)), "it has two memories");
                    }
                    RoundtripReencoder.parse_import_section(&mut imports, section)?;
                }
                // The imports come just before this section, whether or not there were any.
                Payload::FunctionSection(section) => {
                    module.section(&imports);
                    let id = wasm_encoder::SectionId::Function.into();
                    module.section(&RawSection { id, data: &original[section.range()] });
                }
                Payload::ExportSection(section) => {
                    let mut exports = ExportSection::new();
                    for export in section {
                        let export = export?;
                        if export.name != FORGET_DESCRIPTORS {
                            RoundtripReencoder.parse_export(&mut exports, export)?;
                        }
                    }
                    if let Some(function) = forget_descriptors {
                        exports.export(FORGET_DESCRIPTORS, ExportKind::Func, function);
                    }
                    module.section(&exports);
                }
                Payload::MemorySection(_)
                | Payload::DataSection(_)
                | Payload::DataCountSection { .. } => {}
                other => {
                    if let Some((id, range)) = other.as_section() {
                        module.section(&RawSection { id, data: &original[range] });
                    }
                }
            }
        }
        let can_forget_descriptors = forget_descriptors.is_some();
        Ok(Some(Self { original, index, module, memory, can_forget_descriptors }))
    }
}

/// The memory that a module defines, with its data in place.
fn initial_memory(module: &[Payload]) -> Result<Option<Vec<u8>>> {
    let mut memory = None;
    for payload in module {
        match payload {
            Payload::MemorySection(memories) => {
                for ty in memories.clone() {
                    let pages = u16::try_from(ty?.initial)?;
                    let zeros = vec![0; usize::from(pages) * PAGE_BYTES];
                    ensure!(memory.replace(zeros).is_none(), "it has several memories");
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments.clone() {
                    let segment = segment?;
                    // Such data would overwrite a snapshot in every instance.
                    let Some(memory) = &mut memory else { bail!("a second module has data") };
                    let DataKind::Active { offset_expr, .. } = segment.kind else {
                        bail!("it has a passive data segment")
                    };
                    let Operator::I32Const { value } = offset_expr.get_operators_reader().read()?
                    else {
                        bail!("a data segment has no fixed address")
                    };
                    let start = value as u32 as usize;
                    let place = memory.get_mut(start..start + segment.data.len());
                    let place = place.ok_or_else(|| format_err!("data lies outside its memory"))?;
                    place.copy_from_slice(segment.data);
                }
            }
            _ => {}
        }
    }
    Ok(memory)
}

fn function_named(module: &[Payload], wanted: &str) -> Result<Option<u32>> {
    for payload in module {
        let Payload::CustomSection(section) = payload else { continue };
        let KnownCustom::Name(subsections) = section.as_known() else { continue };
        for subsection in subsections {
            if let Name::Function(names) = subsection? {
                let mut names = names.into_iter().flatten();
                return Ok(names.find(|it| it.name == wanted).map(|it| it.index));
            }
        }
    }
    Ok(None)
}

/// Takes the first index among core types, core modules and core instances.
fn import_snapshot(component: &mut Component, main: &Main) {
    let mut ty = ModuleType::new();
    ty.export(MEMORY, memory::of_pages((main.memory.len() / PAGE_BYTES) as u64).into());
    let mut types = CoreTypeSection::new();
    types.ty().module(&ty);
    let mut imports = ComponentImportSection::new();
    imports.import(SNAPSHOT, ComponentTypeRef::Module(0));
    let mut instances = InstanceSection::new();
    instances.instantiate::<_, &str>(0, []);
    component.section(&types).section(&imports).section(&instances);
}

/// Makes room for what [`import_snapshot`] adds.
struct Shift;

impl Reencode for Shift {
    type Error = Infallible;

    fn type_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(index + 1)
    }
}

impl ReencodeComponent for Shift {
    fn module_index(&mut self, index: u32) -> u32 {
        index + 1
    }

    fn instance_index(&mut self, index: u32) -> u32 {
        index + 1
    }
}

/// Adds the export [`READ_MEMORY`], since wasmtime shows the host no memory of a component.
fn export_memory(component: &mut Component, main: &Main, main_instance: u32) -> Result<()> {
    let types =
        Validator::new_with_features(WasmFeatures::all()).validate_all(component.as_slice())?;
    // Each count is the index of the next thing of its kind.
    let next = types.as_ref();

    let mut instances = InstanceSection::new();
    let imports = [(SNAPSHOT, ModuleArg::Instance(0)), (MAIN, ModuleArg::Instance(main_instance))];
    instances.instantiate(next.module_count(), imports);
    let mut aliases = ComponentAliasSection::new();
    for (instance, kind, name) in [
        (next.core_instance_count(), ExportKind::Func, READ_MEMORY),
        (0, ExportKind::Memory, MEMORY),
    ] {
        aliases.alias(Alias::CoreInstanceExport { instance, kind, name });
    }
    let bytes = next.component_type_count();
    let mut signature = ComponentTypeSection::new();
    signature.defined_type().list(PrimitiveValType::U8);
    let no_parameters: [(&str, ComponentValType); 0] = [];
    signature.function().params(no_parameters).result(Some(ComponentValType::Type(bytes)));
    let mut lifts = CanonicalFunctionSection::new();
    lifts.lift(next.function_count(), bytes + 1, [CanonicalOption::Memory(next.memory_count())]);
    let mut exports = ComponentExportSection::new();
    exports.export(READ_MEMORY, ComponentExportKind::Func, next.component_function_count(), None);

    component.section(&ModuleSection(&memory::reader(main.can_forget_descriptors)));
    component.section(&instances).section(&aliases).section(&signature);
    component.section(&lifts).section(&exports);
    Ok(())
}
