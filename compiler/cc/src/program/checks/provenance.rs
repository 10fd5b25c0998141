//! Traces a pointer back to the object that it was derived from.
//!
//! Beside each pointer, the kernel computes four integers. They follow the pointer through offsets, casts, selects and
//! phis, so an access that lands in a neighbouring object is still out of bounds. A pointer that comes from memory or
//! from an integer is looked up by its address, among the launch's allocations.

use std::array;
use std::collections::{HashMap, HashSet};

use ochre_abi::{Bounds, CheckBlock, CheckedVariable, NULL_OBJECT, Space, UNBOUNDED, UNKNOWN_OBJECT};

use super::MAX_ALIGN;
use crate::llvm::{AttributeLoc, Builder, Opcode, Value};
use crate::program::{CHECKS, address, space};

/// The number of a pointer's object, which is an `i32`, and its [`Bounds`].
#[derive(Clone, Copy)]
pub struct Provenance {
    pub object: Value,
    pub offset: Value,
    pub readable: Value,
    pub writable: Value,
}

impl Provenance {
    fn parts(self) -> [Value; 4] {
        [self.object, self.offset, self.readable, self.writable]
    }

    fn from_fn(part: impl FnMut(usize) -> Value) -> Self {
        let [object, offset, readable, writable] = array::from_fn(part);
        Self { object, offset, readable, writable }
    }
}

/// Traces the pointers of one kernel.
pub struct Tracer<'a> {
    function: Value,
    /// It emits what depends on no instruction, at the kernel's start.
    start: Builder,
    /// The arguments that have [`Bounds`].
    pointers: &'a [u32],
    /// The program's own variables. Those of the built-in library are not checked.
    own: &'a HashSet<Value>,
    known: HashMap<Value, Provenance>,
    /// For each traced pointer, those that it is made from in the end.
    roots: HashMap<Value, HashSet<Value>>,
    variables: Vec<CheckedVariable>,
}

impl<'a> Tracer<'a> {
    pub fn new(function: Value, pointers: &'a [u32], own: &'a HashSet<Value>) -> Self {
        let start = Builder::at_start(function.entry_block());
        Self {
            function,
            start,
            pointers,
            own,
            known: HashMap::new(),
            roots: HashMap::new(),
            variables: Vec::new(),
        }
    }

    /// Emits the provenance of a pointer, unless it points into the built-in library's own variables.
    pub fn trace(&mut self, pointer: Value) -> Option<Provenance> {
        let roots = self.find_roots(pointer);
        let is_the_librarys = roots.iter().any(|root| root.is_variable() && !self.own.contains(root));
        self.roots.insert(pointer, roots);
        (!is_the_librarys).then(|| self.provenance(pointer))
    }

    /// The numbers of the objects that a traced pointer may point into.
    pub fn objects_of(&self, pointer: Value) -> Vec<u32> {
        let number = |root| self.known[root].object.as_int().map_or(UNKNOWN_OBJECT, |number| number as u32);
        self.roots[&pointer].iter().map(number).collect()
    }

    /// The provenance of the argument or the variable that a traced pointer is one `getelementptr` from, if it is.
    pub fn of_direct_base(&self, pointer: Value) -> Option<Provenance> {
        let base = pointer.is(Opcode::LLVMGetElementPtr).then(|| pointer.operand(0))?;
        (base.is_parameter() || base.is_variable() || base.is(Opcode::LLVMAlloca)).then(|| self.known[&base])
    }

    pub fn into_variables(self) -> Vec<CheckedVariable> {
        self.variables
    }

    /// The search ends at pointers that have been traced, or a long chain of increments would take quadratic time.
    fn find_roots(&self, pointer: Value) -> HashSet<Value> {
        let (mut pending, mut seen, mut roots) = (vec![pointer], HashSet::new(), HashSet::new());
        while let Some(pointer) = pending.pop() {
            if let Some(known) = self.roots.get(&pointer) {
                roots.extend(known);
            } else if seen.insert(pointer) {
                let sources = sources(pointer);
                roots.extend(sources.is_empty().then_some(pointer));
                pending.extend(sources);
            }
        }
        roots
    }

    fn provenance(&mut self, pointer: Value) -> Provenance {
        if let Some(&known) = self.known.get(&pointer) {
            return known;
        }
        let provenance = match sources(pointer)[..] {
            _ if pointer.is(Opcode::LLVMPHI) => return self.of_phi(pointer),
            [] => self.of_root(pointer),
            [source] => {
                let (of_source, b) = (self.provenance(source), self.after(pointer));
                let step = match pointer {
                    _ if pointer.is(Opcode::LLVMGetElementPtr) => address::emit_byte_offset(&b, pointer),
                    _ if pointer.is_instruction() => b.cx.i64(0),
                    _ => b.cx.i64(pointer.constant_base().1),
                };
                Provenance { offset: b.add(of_source.offset, step), ..of_source }
            }
            [then, otherwise, ..] => {
                let [then, otherwise] = [then, otherwise].map(|side| self.provenance(side).parts());
                let b = self.after(pointer);
                Provenance::from_fn(|part| b.select(pointer.operand(0), then[part], otherwise[part]))
            }
        };
        // A loop's phi may have led back here.
        *self.known.entry(pointer).or_insert(provenance)
    }

    fn of_phi(&mut self, phi: Value) -> Provenance {
        let b = Builder::before(phi);
        let provenance = Provenance::from_fn(|part| b.phi(b.cx.int(if part == 0 { 32 } else { 64 })));
        self.known.insert(phi, provenance);
        for (value, block) in phi.incoming() {
            for (part, incoming) in provenance.parts().into_iter().zip(self.provenance(value).parts()) {
                part.add_incoming(incoming, block);
            }
        }
        provenance
    }

    fn of_root(&mut self, root: Value) -> Provenance {
        let (cx, layout) = (root.context(), self.function.module().layout());
        let whole = |object, readable, writable| Provenance {
            object: cx.i32(object),
            offset: cx.i64(0),
            readable: cx.i64(readable),
            writable: cx.i64(writable),
        };
        if let Some(index) = self.function.parameters().iter().position(|&parameter| parameter == root) {
            let index = index as u32;
            if let Some(place) = self.pointers.iter().position(|&pointer| pointer == index) {
                return self.of_argument(index, place);
            }
            if let Some(ty) = self.function.type_attribute(AttributeLoc::Parameter(index), "byval") {
                return whole(index, layout.size(ty), layout.size(ty));
            }
        } else if root.is(Opcode::LLVMAlloca) || root.is_variable() {
            let is_constant = root.is_variable() && root.is_constant_variable();
            let size =
                layout.size(if root.is_variable() { root.value_type() } else { root.allocated_type() });
            return whole(self.add_variable(root), size, if is_constant { 0 } else { size });
        } else if root.is_undefined() || root.is_constant() && root.is_zero() {
            return whole(NULL_OBJECT, 0, 0);
        }
        let b = self.after(root);
        let address = b.cast_pointer(root, cx.int(64));
        if root.ty().points_into(space::LOCAL) {
            return Provenance { offset: address, ..whole(UNKNOWN_OBJECT, UNBOUNDED, UNBOUNDED) };
        }
        let found = b.call_named("__ochre_look_up", cx.int(64).vector(4), &[address]);
        Provenance::from_fn(|part| b.resize(b.component(found, part as u32), if part == 0 { 32 } else { 64 }))
    }

    /// Loads the bounds that are at this `place` in the argument block's list.
    fn of_argument(&self, index: u32, place: usize) -> Provenance {
        let b = &self.start;
        let block = b.call_named(CHECKS, b.cx.pointer(space::PRIVATE), &[]);
        let bounds = size_of::<CheckBlock>() + place * size_of::<Bounds>();
        Provenance::from_fn(|part| {
            let Some(field) = part.checked_sub(1) else { return b.cx.i32(index) };
            let value = b.load(b.cx.int(64), b.offset(block, (bounds + 8 * field) as u64), 8);
            value.add_metadata_flag("invariant.load");
            value
        })
    }

    /// Gives the variable's object number.
    fn add_variable(&mut self, variable: Value) -> u32 {
        variable.set_alignment(variable.alignment().max(MAX_ALIGN));
        let space = match variable.ty().pointer_space() {
            space::GLOBAL => Space::Global,
            space::LOCAL => Space::Local,
            space::CONSTANT => Space::Constant,
            _ => Space::Private,
        };
        // Clang names a function's static variable `function.variable`, and may add a number.
        let symbol = variable.name();
        let in_symbol = symbol.rsplit('.').find(|part| part.parse::<u32>().is_err()).map(str::to_owned);
        let name = if variable.is_variable() { in_symbol } else { variable.variable_name() };
        self.variables.push(CheckedVariable { name: name.unwrap_or_default(), space });
        self.function.parameter_count() + self.variables.len() as u32 - 1
    }

    /// A builder at the first place where a value can be used.
    fn after(&self, value: Value) -> Builder {
        match value.is_instruction().then(|| value.next()).flatten() {
            Some(next) => Builder::before(next),
            None => Builder::at_start(self.function.entry_block()),
        }
    }
}

/// The pointers that this one is made from.
fn sources(pointer: Value) -> Vec<Value> {
    use Opcode::*;
    if !pointer.is_instruction() {
        return Vec::from_iter(Some(pointer.constant_base().0).filter(|&base| base != pointer));
    }
    match pointer.opcode() {
        LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMBitCast | LLVMFreeze => vec![pointer.operand(0)],
        LLVMIntToPtr if pointer.operand(0).is(LLVMPtrToInt) => vec![pointer.operand(0).operand(0)],
        LLVMSelect => vec![pointer.operand(1), pointer.operand(2)],
        LLVMPHI => pointer.operands(),
        _ => Vec::new(),
    }
}
