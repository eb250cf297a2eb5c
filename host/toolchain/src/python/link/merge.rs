//! Writes the one module that stands for all the others.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wasm_encoder::{
    CodeSection, ConstExpr, DataSection, ElementSection, Elements, EntityType, ExportKind,
    ExportSection, FunctionSection, GlobalSection, GlobalType, ImportSection, MemorySection,
    MemoryType, Module, NameMap, NameSection, RefType, TableSection, TableType, TypeSection,
    ValType,
};
use wasmparser::{DataKind, ElementItems, ElementKind, FuncType, TypeRef};

use super::graph::{Graph, Instance, Item};
use super::module::all;
use super::wrap::Wrappers;
use super::{Result, code, frames, unsupported};

/// The module name under which the merged module imports the host's functions.
pub(super) const HOST: &str = "host";

/// The name under which the merged module imports or exports an item.
pub(super) fn name(item: Item) -> String {
    format!("{item:?}")
}

pub(super) fn kind(item: Item) -> ExportKind {
    match item {
        Item::Host(_) | Item::Function(_) => ExportKind::Func,
        Item::Table(_) => ExportKind::Table,
        Item::Memory => ExportKind::Memory,
        Item::Global(_) => ExportKind::Global,
    }
}

/// Where each item lies in the merged module.
pub(super) struct Layout<'g> {
    graph: &'g Graph<'g>,
    /// The host functions that the module imports, in order, with their types.
    pub imports: BTreeMap<Item, FuncType>,
    /// The globals that code assigns to, in order. All others become constants.
    variables: BTreeSet<Item>,
}

impl<'g> Layout<'g> {
    pub fn new(graph: &'g Graph<'g>) -> Result<Self> {
        let (mut imports, mut variables) = (BTreeMap::new(), BTreeSet::new());
        for instance in &graph.instances {
            for (import, item) in instance.module.imports.iter().zip(&instance.imports) {
                if let (TypeRef::Func(ty), Item::Host(_)) = (import.ty, item) {
                    imports.insert(*item, instance.module.types[ty as usize].clone());
                }
            }
            variables.extend(code::assigned_globals(instance)?);
        }
        Ok(Self { graph, imports, variables })
    }

    pub fn index(&self, item: Item) -> u32 {
        match item {
            Item::Host(_) => self.imports.range(..item).count() as u32,
            Item::Function(at) => self.imports.len() as u32 + at,
            Item::Table(at) => at,
            Item::Memory => 0,
            Item::Global(_) => self.variables.range(..item).count() as u32,
        }
    }

    pub fn constant(&self, item: Item) -> Option<i32> {
        self.initial(item).filter(|_| !self.variables.contains(&item))
    }

    fn initial(&self, item: Item) -> Option<i32> {
        let Item::Global(at) = item else { return None };
        Some(self.graph.globals[at as usize])
    }
}

/// The merged module, which exports `exported`.
pub(super) fn encode(layout: &Layout, exported: &BTreeSet<Item>) -> Result<Module> {
    let mut merged = Merged::default();
    let mut imports = ImportSection::new();
    for (item, ty) in &layout.imports {
        imports.import(HOST, &name(*item), EntityType::Function(merged.type_index(ty)?));
    }
    let wrappers = Wrappers::new(layout.graph, layout)?;
    for instance in &layout.graph.instances {
        merged.add_functions(instance, layout, &wrappers)?;
        merged.add_storage(instance);
        merged.add_segments(instance, layout)?;
    }
    for (ty, body) in &merged.wrapped {
        merged.functions.function(*ty);
        merged.code.raw(body);
    }
    if merged.memories.len() != 1 {
        return unsupported("several memories");
    }
    let mut globals = GlobalSection::new();
    for value in layout.variables.iter().filter_map(|global| layout.initial(*global)) {
        let ty = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        globals.global(ty, &ConstExpr::i32_const(value));
    }
    let mut exports = ExportSection::new();
    for item in exported {
        exports.export(&name(*item), kind(*item), layout.index(*item));
    }
    let mut names = NameSection::new();
    names.functions(&merged.names);

    let mut module = Module::new();
    module.section(&merged.types).section(&imports).section(&merged.functions);
    module.section(&merged.tables).section(&merged.memories).section(&globals).section(&exports);
    module.section(&merged.elements).section(&merged.code).section(&merged.data).section(&names);
    Ok(module)
}

#[derive(Default)]
struct Merged {
    types: TypeSection,
    type_indices: HashMap<FuncType, u32>,
    functions: FunctionSection,
    tables: TableSection,
    memories: MemorySection,
    elements: ElementSection,
    code: CodeSection,
    data: DataSection,
    names: NameMap,
    /// The type and body of each function whose place a wrapper has taken.
    wrapped: Vec<(u32, Vec<u8>)>,
}

impl Merged {
    fn type_index(&mut self, ty: &FuncType) -> Result<u32> {
        if !self.type_indices.contains_key(ty) {
            self.type_indices.insert(ty.clone(), self.types.len());
            self.types.ty().function(value_types(ty.params())?, value_types(ty.results())?);
        }
        Ok(self.type_indices[ty])
    }

    fn add_functions(
        &mut self,
        instance: &Instance,
        layout: &Layout,
        wrappers: &Wrappers,
    ) -> Result<()> {
        let module = &instance.module;
        let types = module.types.iter().map(|ty| self.type_index(ty));
        let types = types.collect::<Result<Vec<_>>>()?;
        let (bodies, stack_pointer) = (module.live_bodies(), module.stack_pointer());
        let first = instance.scope.functions.len() - bodies.len();
        for ((body, ty), at) in bodies.iter().zip(&module.functions).zip(first..) {
            let name = module.function_names.get(&(at as u32)).copied();
            self.functions.function(types[*ty as usize]);
            let index = layout.index(instance.scope.functions[at]);
            let body = body.as_bytes().to_vec();
            let body = frames::enlarge(body, at as u32, &module.function_names, stack_pointer)?;
            let body = code::relocate(&body, instance, &types, layout)?;
            let body = wrappers.apply(index, &module.types[*ty as usize], body, |wrapped| {
                let place = layout.graph.function_count + self.wrapped.len() as u32;
                self.wrapped.push((types[*ty as usize], wrapped));
                layout.index(Item::Function(place))
            })?;
            self.code.raw(&body);
            if let Some(name) = name {
                self.names.append(index, name);
            }
        }
        Ok(())
    }

    fn add_storage(&mut self, instance: &Instance) {
        for table in &instance.module.tables {
            // No code grows a table, and a fixed size makes its bounds check cheaper.
            self.tables.table(TableType {
                element_type: RefType::FUNCREF,
                minimum: table.ty.initial,
                maximum: Some(table.ty.initial),
                table64: false,
                shared: false,
            });
        }
        for memory in &instance.module.memories {
            self.memories.memory(MemoryType {
                minimum: memory.initial,
                maximum: memory.maximum,
                memory64: false,
                shared: false,
                page_size_log2: None,
            });
        }
    }

    fn add_segments(
        &mut self,
        Instance { module, scope, .. }: &Instance,
        layout: &Layout,
    ) -> Result<()> {
        let offset =
            |expression| layout.graph.evaluate(expression, scope).map(ConstExpr::i32_const);
        for element in &module.elements {
            let (ElementKind::Active { table_index, offset_expr }, ElementItems::Functions(items)) =
                (&element.kind, &element.items)
            else {
                return unsupported("an element segment that is not a list of functions");
            };
            let table = layout.index(scope.tables[table_index.unwrap_or(0) as usize]);
            let functions = all(items.clone())?.into_iter();
            let functions = functions.map(|at| layout.index(scope.functions[at as usize]));
            let functions = Elements::Functions(functions.collect());
            self.elements.active(Some(table), &offset(offset_expr)?, functions);
        }
        for data in &module.data {
            let DataKind::Active { offset_expr, .. } = &data.kind else {
                return unsupported("a passive data segment");
            };
            self.data.active(0, &offset(offset_expr)?, data.data.iter().copied());
        }
        Ok(())
    }
}

fn value_types(types: &[wasmparser::ValType]) -> Result<Vec<ValType>> {
    let convert = |ty: &wasmparser::ValType| match ty {
        wasmparser::ValType::I32 => Ok(ValType::I32),
        wasmparser::ValType::I64 => Ok(ValType::I64),
        wasmparser::ValType::F32 => Ok(ValType::F32),
        wasmparser::ValType::F64 => Ok(ValType::F64),
        other => unsupported(other),
    };
    types.iter().map(convert).collect()
}
