//! Writes the component anew around the merged module. Its imports, exports and types stay.

use std::collections::{BTreeSet, HashMap};

use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, Component, ComponentAliasSection,
    ComponentSectionId, ExportKind, InstanceSection, ModuleArg, RawSection,
};
use wasmparser::CanonicalFunction;

use super::graph::{Graph, Instance, Item, Step};
use super::merge::{self, Layout};
use super::{Result, optimise, unsupported};

pub(super) fn encode(graph: &Graph) -> Result<Vec<u8>> {
    let mut writer = Writer::default();
    for step in &graph.steps {
        match step {
            Step::Section(id, data) => writer.copy(*id, data),
            Step::Alias(entry) => {
                writer.copy(ComponentSectionId::Alias.into(), &[&[1], *entry].concat())
            }
            Step::Canonical(function) => {
                // The functions that the module imports come before any that needs its memory.
                if writer.modules == 0 && !graph.items_used_by(function).is_empty() {
                    writer.add_merged(graph)?;
                }
                writer.add_canonical(function, graph)?;
            }
        }
    }
    for instance in &graph.late_instances {
        writer.add_late(instance)?;
    }
    Ok(writer.component.finish())
}

#[derive(Default)]
struct Writer {
    component: Component,
    /// Each item's index in the new component's space for its kind.
    indices: HashMap<Item, u32>,
    host_functions: u32,
    modules: u32,
    instances: u32,
}

impl Writer {
    fn copy(&mut self, id: u8, data: &[u8]) {
        self.component.section(&RawSection { id, data });
    }

    fn define(&mut self, item: Item) {
        let earlier = self.indices.keys().filter(|other| merge::kind(**other) == merge::kind(item));
        self.indices.insert(item, earlier.count() as u32);
    }

    fn index(&self, item: Item) -> Result<u32> {
        Ok(*self.indices.get(&item).ok_or_else(|| format!("{item:?} is needed too early"))?)
    }

    fn add_merged(&mut self, graph: &Graph) -> Result<()> {
        let mut exported = BTreeSet::new();
        for step in &graph.steps {
            if let Step::Canonical(function) = step {
                exported.extend(graph.items_used_by(function));
            }
        }
        exported.extend(graph.late_instances.iter().flat_map(|instance| &instance.imports));
        exported.retain(|item| !matches!(item, Item::Host(_)));

        let layout = Layout::new(graph)?;
        let module = optimise::module(&merge::encode(&layout, &exported)?.finish())?;
        let imports = layout.imports.keys().map(|item| (merge::name(*item), *item));
        let instance = self.instantiate(&module, merge::HOST, imports)?;

        let mut aliases = ComponentAliasSection::new();
        for item in exported {
            let (kind, name) = (merge::kind(item), &merge::name(item));
            aliases.alias(Alias::CoreInstanceExport { instance, kind, name });
            self.define(item);
        }
        self.component.section(&aliases);
        Ok(())
    }

    fn add_late(&mut self, Instance { module, imports, .. }: &Instance) -> Result<()> {
        let from = module.imports[0].module;
        if module.imports.iter().any(|import| import.module != from) {
            return unsupported("a late module that imports from several others");
        }
        let names = module.imports.iter().map(|import| import.name.to_owned());
        self.instantiate(module.bytes, from, names.zip(imports.iter().copied()))?;
        Ok(())
    }

    /// Adds a module whose imports all come from `from`, and returns the index of its instance.
    fn instantiate(
        &mut self,
        module: &[u8],
        from: &str,
        imports: impl Iterator<Item = (String, Item)>,
    ) -> Result<u32> {
        let imports = imports.map(|(name, item)| Ok((name, merge::kind(item), self.index(item)?)));
        let imports: Vec<(String, ExportKind, u32)> = imports.collect::<Result<_>>()?;
        let mut instances = InstanceSection::new();
        instances.export_items(imports);
        instances.instantiate(self.modules, [(from, ModuleArg::Instance(self.instances))]);
        self.copy(ComponentSectionId::CoreModule.into(), module);
        self.component.section(&instances);
        self.modules += 1;
        self.instances += 2;
        Ok(self.instances - 1)
    }

    fn add_canonical(&mut self, function: &CanonicalFunction, graph: &Graph) -> Result<()> {
        let core_function = |at: u32| self.index(graph.scope.functions[at as usize]);
        let translate = |options: &[wasmparser::CanonicalOption]| {
            use wasmparser::CanonicalOption as Old;
            let option = |option: &Old| match *option {
                Old::UTF8 => Ok(CanonicalOption::UTF8),
                Old::Memory(_) => self.index(Item::Memory).map(CanonicalOption::Memory),
                Old::Realloc(at) => core_function(at).map(CanonicalOption::Realloc),
                Old::PostReturn(at) => core_function(at).map(CanonicalOption::PostReturn),
                other => unsupported(other),
            };
            options.iter().map(option).collect::<Result<Vec<_>>>()
        };
        let mut section = CanonicalFunctionSection::new();
        match function {
            CanonicalFunction::Lift { core_func_index, type_index, options } => {
                section.lift(core_function(*core_func_index)?, *type_index, translate(options)?)
            }
            CanonicalFunction::Lower { func_index, options } => {
                section.lower(*func_index, translate(options)?)
            }
            CanonicalFunction::ResourceDrop { resource } => section.resource_drop(*resource),
            other => return unsupported(other),
        };
        self.component.section(&section);
        if !matches!(function, CanonicalFunction::Lift { .. }) {
            self.define(Item::Host(self.host_functions));
            self.host_functions += 1;
        }
        Ok(())
    }
}
