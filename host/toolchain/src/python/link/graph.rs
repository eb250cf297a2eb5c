//! Follows a component's core instances and aliases to what each index really names.

use std::collections::HashMap;
use std::rc::Rc;

use wasm_encoder::ComponentSectionId as Id;
use wasmparser::{
    BinaryReader, CanonicalFunction, CanonicalOption, ComponentAlias, ConstExpr, DataKind,
    ExternalKind, FromReader, InstantiationArg, Operator, SectionLimited, TypeRef,
};

use super::module::{Module, all};
use super::{Result, unsupported};

/// A core definition, numbered across the whole component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Item {
    /// A function of the host, as the canonical ABI presents it.
    Host(u32),
    Function(u32),
    Table(u32),
    Memory,
    Global(u32),
}

/// The core index spaces of a component or of a module's instance.
#[derive(Default)]
pub(super) struct Scope {
    pub functions: Vec<Item>,
    pub tables: Vec<Item>,
    pub memories: Vec<Item>,
    pub globals: Vec<Item>,
}

impl Scope {
    fn space(&mut self, kind: ExternalKind) -> Result<&mut Vec<Item>> {
        match kind {
            ExternalKind::Func => Ok(&mut self.functions),
            ExternalKind::Table => Ok(&mut self.tables),
            ExternalKind::Memory => Ok(&mut self.memories),
            ExternalKind::Global => Ok(&mut self.globals),
            other => unsupported(other),
        }
    }
}

/// An instantiated module.
pub(super) struct Instance<'a> {
    pub module: Rc<Module<'a>>,
    /// What each of the module's imports is.
    pub imports: Vec<Item>,
    pub scope: Scope,
}

/// What the component holds besides core modules and their wiring, in order.
pub(super) enum Step<'a> {
    /// A section to copy.
    Section(u8, &'a [u8]),
    /// One entry of an alias section to copy.
    Alias(&'a [u8]),
    Canonical(CanonicalFunction),
}

#[derive(Default)]
pub(super) struct Graph<'a> {
    pub steps: Vec<Step<'a>>,
    pub scope: Scope,
    /// The instances to merge.
    pub instances: Vec<Instance<'a>>,
    /// Those that import host functions which need the memory, and so must come after it.
    pub late_instances: Vec<Instance<'a>>,
    /// The value of each global in the snapshot.
    pub globals: Vec<i32>,
    modules: Vec<Rc<Module<'a>>>,
    exports: Vec<HashMap<&'a str, Item>>,
    /// Whether each host function needs the memory.
    needs_memory: Vec<bool>,
    pub function_count: u32,
    table_count: u32,
}

impl<'a> Graph<'a> {
    pub fn read(component: &'a [u8]) -> Result<Self> {
        let mut graph = Self::default();
        let mut reader = BinaryReader::new(component, 0);
        reader.read_bytes(wasm_encoder::Component::HEADER.len())?;
        while !reader.eof() {
            let id = reader.read_u8()?;
            let length = reader.read_var_u32()?;
            graph.add_section(id, reader.read_bytes(length as usize)?)?;
        }
        Ok(graph)
    }

    fn add_section(&mut self, id: u8, bytes: &'a [u8]) -> Result<()> {
        if id == Id::CoreModule as u8 {
            self.modules.push(Rc::new(Module::read(bytes)?));
        } else if id == Id::CoreInstance as u8 {
            for (instance, _) in entries(bytes)? {
                self.add_instance(instance)?;
            }
        } else if id == Id::Alias as u8 {
            for (alias, bytes) in entries(bytes)? {
                if let ComponentAlias::CoreInstanceExport { kind, instance_index, name } = alias {
                    let item = self.export(instance_index, name)?;
                    self.scope.space(kind)?.push(item);
                } else {
                    self.steps.push(Step::Alias(bytes));
                }
            }
        } else if id == Id::CanonicalFunction as u8 {
            for (function, _) in entries(bytes)? {
                self.add_canonical(function);
            }
        } else if id != Id::CoreCustom as u8 {
            self.steps.push(Step::Section(id, bytes));
        }
        Ok(())
    }

    fn add_canonical(&mut self, function: CanonicalFunction) {
        if !matches!(function, CanonicalFunction::Lift { .. }) {
            self.scope.functions.push(Item::Host(self.needs_memory.len() as u32));
            self.needs_memory.push(!self.items_used_by(&function).is_empty());
        }
        self.steps.push(Step::Canonical(function));
    }

    /// The core definitions that a canonical function refers to.
    pub fn items_used_by(&self, function: &CanonicalFunction) -> Vec<Item> {
        let function_at = |index: &u32| self.scope.functions[*index as usize];
        let (lifted, options) = match function {
            CanonicalFunction::Lift { core_func_index, options, .. } => {
                (Some(function_at(core_func_index)), options)
            }
            CanonicalFunction::Lower { options, .. } => (None, options),
            _ => return Vec::new(),
        };
        let named = options.iter().filter_map(|option| match option {
            CanonicalOption::Memory(_) => Some(Item::Memory),
            CanonicalOption::Realloc(at) | CanonicalOption::PostReturn(at) => Some(function_at(at)),
            _ => None,
        });
        named.chain(lifted).collect()
    }

    fn export(&self, instance: u32, name: &str) -> Result<Item> {
        let item = self.exports[instance as usize].get(name);
        Ok(*item.ok_or_else(|| format!("nothing exports `{name}`"))?)
    }

    fn add_instance(&mut self, instance: wasmparser::Instance<'a>) -> Result<()> {
        let exports = match instance {
            wasmparser::Instance::FromExports(exports) => exported(&exports, &mut self.scope)?,
            wasmparser::Instance::Instantiate { module_index, args } => {
                let module = self.modules[module_index as usize].clone();
                let mut instance = self.instantiate(module, &args)?;
                let exports = exported(&instance.module.exports, &mut instance.scope)?;
                let is_late =
                    |item: &Item| matches!(item, Item::Host(at) if self.needs_memory[*at as usize]);
                if !instance.imports.iter().any(is_late) {
                    self.instances.push(instance);
                } else if exports.is_empty() {
                    self.late_instances.push(instance);
                } else {
                    return unsupported("a late module with exports");
                }
                exports
            }
        };
        self.exports.push(exports);
        Ok(())
    }

    fn instantiate(
        &mut self,
        module: Rc<Module<'a>>,
        args: &[InstantiationArg],
    ) -> Result<Instance<'a>> {
        let (mut scope, mut imports) = (Scope::default(), Vec::new());
        for import in &module.imports {
            let provider = args.iter().find(|arg| arg.name == import.module);
            let provider =
                provider.ok_or_else(|| format!("nothing provides `{}`", import.module))?;
            let item = self.export(provider.index, import.name)?;
            imports.push(item);
            match import.ty {
                TypeRef::Func(_) => scope.functions.push(item),
                TypeRef::Table(_) => scope.tables.push(item),
                TypeRef::Memory(_) => scope.memories.push(item),
                TypeRef::Global(_) => scope.globals.push(item),
                other => return unsupported(other),
            }
        }
        for _ in module.live_bodies() {
            scope.functions.push(Item::Function(self.function_count));
            self.function_count += 1;
        }
        for _ in &module.tables {
            scope.tables.push(Item::Table(self.table_count));
            self.table_count += 1;
        }
        scope.memories.extend(module.memories.iter().map(|_| Item::Memory));
        for global in &module.globals {
            let value = self.evaluate(&global.init_expr, &scope)?;
            scope.globals.push(Item::Global(self.globals.len() as u32));
            self.globals.push(value);
        }
        Ok(Instance { module, imports, scope })
    }

    /// The address of a C variable that one library imports from another.
    pub fn address_of(&self, name: &str) -> Result<i32> {
        for instance in &self.instances {
            for (import, item) in instance.module.imports.iter().zip(&instance.imports) {
                if let ("GOT.mem", Item::Global(at)) = (import.module, item)
                    && import.name == name
                {
                    return Ok(self.globals[*at as usize]);
                }
            }
        }
        Err(format!("no library imports `{name}`").into())
    }

    /// The address of each `marker` in the snapshot's memory, with the bytes that follow it.
    pub fn marked(&self, marker: &[u8]) -> Result<Vec<(i32, &[u8])>> {
        let mut found = Vec::new();
        for instance in &self.instances {
            for segment in &instance.module.data {
                let DataKind::Active { offset_expr, .. } = &segment.kind else { continue };
                for (start, bytes) in segment.data.windows(marker.len()).enumerate() {
                    if bytes[0] == marker[0] && bytes == marker {
                        let base = self.evaluate(offset_expr, &instance.scope)?;
                        let rest = &segment.data[start + marker.len()..];
                        found.push((base + i32::try_from(start)?, rest));
                    }
                }
            }
        }
        Ok(found)
    }

    /// The address of a record that the snapshot has once.
    pub fn only_marked(&self, marker: &[u8]) -> Result<i32> {
        match self.marked(marker)?[..] {
            [(address, _)] => Ok(address),
            _ => Err(format!("`{}` marks not exactly one record", marker.escape_ascii()).into()),
        }
    }

    /// The value of a constant expression.
    pub fn evaluate(&self, expression: &ConstExpr, scope: &Scope) -> Result<i32> {
        // With addition as the only operator, the value is the sum of the operands.
        let mut sum = 0i32;
        for operator in expression.get_operators_reader() {
            sum = sum.wrapping_add(match operator? {
                Operator::I32Const { value } => value,
                Operator::GlobalGet { global_index } => {
                    match scope.globals[global_index as usize] {
                        Item::Global(at) => self.globals[at as usize],
                        other => return unsupported(other),
                    }
                }
                Operator::I32Add | Operator::End => 0,
                other => return unsupported(other),
            });
        }
        Ok(sum)
    }
}

fn exported<'a>(
    exports: &[wasmparser::Export<'a>],
    scope: &mut Scope,
) -> Result<HashMap<&'a str, Item>> {
    exports.iter().map(|it| Ok((it.name, scope.space(it.kind)?[it.index as usize]))).collect()
}

/// Each entry of a section, with its bytes.
fn entries<'a, T: FromReader<'a>>(section: &'a [u8]) -> Result<Vec<(T, &'a [u8])>> {
    let reader = SectionLimited::<T>::new(BinaryReader::new(section, 0))?;
    let entries = all(reader.into_iter_with_offsets())?;
    let ends: Vec<_> =
        entries.iter().skip(1).map(|(start, _)| *start).chain([section.len()]).collect();
    Ok(entries
        .into_iter()
        .zip(ends)
        .map(|((start, entry), end)| (entry, &section[start..end]))
        .collect())
}
