//! Writes random kernels whose results are defined, whatever the order in which their work-items run.
//!
//! | Parameter | What it is |
//! |---|---|
//! | `in` | Words that any index reaches, even a negative one |
//! | `out` | One part for each store in the kernel, so that no two work-items write the same byte |
//! | `edge` | One page between guard pages. An index is checked or narrowed first |
//! | `ends` | 4 GiB, of which only the first and the last [`END_SIZE`] bytes exist, for 32-bit indices that wrap |
//! | `mirror` | One page mapped twice, which only volatile accesses use |
//! | `n`, `one` | 13, and either 1 or 2 |
//!
//! The guard pages and the second mapping only make a fault show. Ordinary buffers give defined results too.

use fastrand::Rng;

/// No range has more work-items.
const ITEMS: usize = 256;

/// No index is further from 0.
const REACH: i32 = 4000;

/// The most stores to `out` in a kernel, and the words in the part of each.
const STORES: usize = 12;
const PART: usize = 8 * ITEMS;

/// The length of `in`.
pub const INPUT_WORDS: usize = 7 * REACH as usize;
/// The length of `out`.
pub const OUTPUT_WORDS: usize = (STORES + 1) * PART;
/// The bytes of `ends`.
pub const ENDS_SIZE: usize = 1 << 32;
/// The bytes at either end of `ends` that a kernel may read.
pub const END_SIZE: usize = 32 << 10;

/// Stands for the label of a `goto` until all the labels that it may reach have been written.
const SOME_LABEL: &str = "@";

const TYPES: &str = "typedef struct { uchar tag; short step; uint words[3]; ulong total; } Record;
    typedef union { ulong whole; uint words[2]; uchar bytes[8]; } Overlay;";

/// Writes one kernel. Its variables `a` to `d` hold any words.
pub struct Generator {
    random: Rng,
    has_gotos: bool,
    has_aggregates: bool,
    stores: usize,
    /// The loops around the statement that is being written.
    loops: usize,
    labels: usize,
    /// The variables that only some paths set. Each `maybeN` has a flag `is_setN`.
    unset_variables: usize,
}

impl Generator {
    /// The source of this seed's kernel, which is named `k`.
    pub fn kernel(seed: u64) -> String {
        let mut random = Rng::with_seed(seed);
        // A kernel that leaves out some kinds of statement has the others meet more often.
        let (has_gotos, has_aggregates) = (random.bool(), random.bool());
        Self { random, has_gotos, has_aggregates, stores: 0, loops: 0, labels: 0, unset_variables: 0 }
            .source()
    }

    /// Whether a kernel needs `ends`, which it otherwise names only as a parameter.
    pub fn reads_ends(source: &str) -> bool {
        source.matches("ends").count() > 1
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn variable(&mut self) -> &'static str {
        self.pick(&["a", "b", "c", "d"])
    }

    /// An `int` of the kinds that indices are made of, and a bound on its size.
    fn index(&mut self, depth: u32) -> (String, i32) {
        if depth == 0 {
            let counter = format!("i{}", self.random.usize(..=self.loops));
            let leaves = [
                ("id", 256),
                ("id", 256),
                ("x", 256),
                ("n", 13),
                ("one", 2),
                ("(int)(a & 15)", 15),
                (&counter, 16),
            ];
            let (text, bound) = self.pick(&leaves);
            return (text.into(), bound);
        }
        let ((p, bound), (q, other)) = (self.index(depth - 1), self.index(depth / 2));
        let k = self.pick(&[1, 2, 3, 4, 7, 16, 17, 32, 40]);
        let division = self.pick(&["/", "%"]);
        let (text, grown) = match self.random.u32(..16) {
            0 | 1 => (format!("({p} + {q})"), bound + other),
            2 => (format!("({p} - {q})"), bound + other),
            3 => (format!("({k} - {p})"), bound + k),
            4 => (format!("({p} * {k})"), bound * k),
            5 => (format!("({p} * {q})"), bound * other),
            6 => (format!("clamp({p}, {k} - 9, {k} + n)"), k + 13),
            7 => (format!("min({p}, {q})"), bound.max(other)),
            8 => (format!("({p} {division} {})", self.pick(&["(n + 24)", "-one", "40", "(x + 1)"])), bound),
            9 => (format!("(int)((ulong)abs({p}) {division} (n + 7))"), bound),
            10 => (format!("({p} >> {})", k % 7), bound),
            11 => (format!("({p} & {})", self.pick(&[7, 31, 0x70, 0xfe])), 255),
            12 => (format!("({q} < {k} ? {p} : {q})"), bound.max(other)),
            13 => (format!("(int)({})({p} + {k} + 100)", self.pick(&["char", "uchar"])), 255),
            14 => (format!("((short)({p} + 32700) % 2000)"), 2000),
            _ => (format!("(int)((uint){p} - {k}u + INT_MAX + {k}u - INT_MAX)"), bound),
        };
        if grown <= REACH { (text, grown) } else { (p, bound) }
    }

    /// An index below `count`.
    fn index_below(&mut self, count: u32) -> String {
        let index = if self.random.bool() { self.index(1).0 } else { self.variable().into() };
        format!("(uint){index} % {count}")
    }

    /// A load that faults if it touches the memory of a masked lane, or follows an index past its wrap.
    fn load_near_guard_page(&mut self) -> String {
        let at = self.index(1).0;
        let (ty, count) = self.pick(&[("uchar", 4096), ("ushort", 2048), ("uint", 1024), ("ulong", 512)]);
        let shift = self.pick(&[-21, -3, count - 40, count - 150]);
        match self.random.u32(..7) {
            0..3 => format!(
                "((uint)({at} + {shift}) < {count} ? (uint)((global {ty} *)edge)[{at} + {shift}] : 9)"
            ),
            3 => format!("(edge + 768)[(uchar)({at} + 230)]"),
            4 => format!("ends[(uint){at} - 41u]"),
            5 => format!("(ends + 0x80000000ul)[(int)((uint){at} + (INT_MAX - 70u))]"),
            _ => format!("((global uint *)ends)[(uint){at} - n & 0x3fffffff]"),
        }
    }

    /// A word from a structure, a union or a pointer variable.
    fn member(&mut self) -> String {
        match self.random.u32(..7) {
            0 => format!("record.words[{}]", self.index_below(3)),
            1 => self.pick(&["(uint)record.tag", "(uint)record.step", "(uint)(record.total >> 7)"]).into(),
            2 => format!("(uint)overlay.bytes[{}]", self.index_below(8)),
            3 => format!("overlay.words[{}]", self.index_below(2)),
            4 => format!(
                "(uint)((global Record *)in)[{} / 4].{}",
                self.index(1).0,
                self.pick(&["step", "total"])
            ),
            5 => "*chosen".into(),
            _ => self.pick(&["*cursor", "(uint)(cursor - in)"]).into(),
        }
    }

    fn word(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.pick(&["a", "b", "c", "d", "(uint)id", "(uint)n"]).into();
        }
        let (p, at) = (self.word(depth - 1), self.index(2).0);
        match self.random.u32(..if self.has_aggregates { 17 } else { 14 }) {
            0 | 1 => format!("in[{at}]"),
            2 => format!(
                "(uint)((global {} *)in)[{at}]",
                self.pick(&["uchar", "short", "ulong", "volatile uint"])
            ),
            3 => format!("vload3({at}, in).z + vload2({at}, in).x"),
            4 => format!("own[{}]", self.pick(&["n & 3", "b & 3", "2"])),
            5 => {
                let at = self.pick(&[
                    "mine",
                    "255 - mine",
                    "mine / 2",
                    "(mine + n) % 256",
                    "c & 255",
                    "clamp(mine - 1, 0, n + 30)",
                    "min(mine - 1u, 255u)",
                ]);
                format!("shared[{at}]")
            }
            6 => format!("(uint){at}"),
            7 => format!("({p} {} (d | 1))", self.pick(&["/", "%"])),
            8 => format!("(uint)({p} * 0x100000001ul % (ulong)(id + 1))"),
            9 | 10 => format!("({p} {} {})", self.pick(&["+", "^", "*", "-"]), self.word(depth - 1)),
            11 | 12 => format!("(uint){}", self.load_near_guard_page()),
            13 => format!("({} ? in + {at} : in + {})[one]", self.comparison(), self.index(1).0),
            _ => self.member(),
        }
    }

    /// A comparison of an ID with a bound. Some of these wrap from one lane to the next.
    fn comparison(&mut self) -> String {
        let side = self.pick(&["id", "2 * id", "90 - id", "(uint)id - 41u", "(int)(id + (INT_MAX - 70u))"]);
        let relation = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        format!("({side}) {relation} n * {}", self.random.i32(-3..12))
    }

    fn condition(&mut self) -> String {
        match self.random.u32(..9) {
            0 => format!("{} & 4", self.word(1)),
            1 => format!("{} % 29 != 0", self.word(1)),
            2 => format!("{} < {}", self.index(1).0, self.random.i32(..).rem_euclid(150)),
            3 => format!("id > n && {}", self.condition()),
            4 => format!("!({} || {})", self.condition(), self.condition()),
            5..8 => self.comparison(),
            _ => format!("n {} 5", self.pick(&["<", ">"])),
        }
    }

    fn store(&mut self) -> String {
        self.stores += 1;
        let ty = self.pick(&["uint", "uint", "uchar", "ushort"]);
        let at = self.pick(&["id", "255 - id", "3 * id", "id * one", "7 * id", "(uchar)(id + 99)"]);
        format!("((global {ty} *)(out + {}))[{at}] += {};", self.stores * PART, self.word(1))
    }

    /// Writes a word through one mapping of `mirror` between two reads through the other.
    fn volatile_accesses(&mut self) -> String {
        let (variable, word) = (self.variable(), self.word(1));
        let at = self.pick(&["id", "id", "511 - id", "512 + 2 * id"]);
        format!(
            "{{ uint w = {word}, before = mirror[{at}]; (mirror + 1024)[{at}] = w; {variable} += mirror[{at}] - before * 3; }}"
        )
    }

    fn aggregate_assignment(&mut self) -> String {
        let word = self.word(1);
        match self.random.u32(..8) {
            0 => format!("record.words[{}] += {word};", self.index_below(3)),
            1 => format!("record.{} ^= {word};", self.pick(&["tag", "step", "total"])),
            2 => format!("record = ((global Record *)in)[{} / 4];", self.index(1).0),
            3 => format!("overlay.bytes[{}] = {word};", self.index_below(8)),
            4 => format!("overlay.whole += {word};"),
            5 => format!("chosen = {} ? &{} : record.words + 1;", self.condition(), self.variable()),
            6 => format!("*chosen += {word};"),
            _ => format!("cursor = {} ? in + {} : cursor;", self.condition(), self.index(1).0),
        }
    }

    /// Sets a variable on one side of a branch, and reads it later in the work-items that took that side.
    /// The value is mostly computed before the branch, so the join has an undefined operand and nothing else
    /// keeps that value in its register.
    fn partly_set_variable(&mut self, depth: u32) -> String {
        let n = self.unset_variables;
        self.unset_variables += 1;
        let (early, changed, reader) = (format!("early{n}"), self.variable(), self.variable());
        let value = self.pick(&[&*early, &early, &early, "b", "id", "n"]);
        let mut sides = [
            format!("maybe{n} = {value}, is_set{n} = true;"),
            format!("{changed} += (({early} * {early} + 3) * {early} + 5) * {early}; {}", self.block(0)),
        ];
        self.random.shuffle(&mut sides);
        let [then, otherwise] = sides;
        let condition = if self.random.bool() { self.condition() } else { "id % 3".into() };
        let (at, between) = (self.index(1).0, self.block(depth - 1));
        format!(
            "{early} = in[{at}]; if ({condition}) {{ {then} }} else {{ {otherwise} }} {between}
             for (int j = 0; j < n / 4; j++) {reader} = {reader} * 3 + (is_set{n} ? maybe{n} ^ j : 1);"
        )
    }

    /// A loop that a `goto` enters in the middle, and whose last statement may jump to either entry.
    fn loop_with_two_entries(&mut self) -> String {
        let (top, middle) = (self.labels, self.labels + 1);
        self.labels += 2;
        let (enters, first, second) = (self.condition(), self.block(0), self.block(0));
        let (repeats, variable) = (self.condition(), self.variable());
        format!(
            "if ({enters}) goto label{middle}; label{top}:; {first} label{middle}:; {second}
             if (({repeats}) && jumps-- > 0) {{ if (++{variable} & 2) goto label{top}; goto label{middle}; }}"
        )
    }

    fn counted_loop(&mut self, depth: u32) -> String {
        let end = self.pick(&["n / 3", "(id & 3)", "id / 37", "(b & 7)"]);
        self.loops += 1;
        let (i, body) = (format!("i{}", self.loops), self.block(depth - 1));
        self.loops -= 1;
        format!("for ({i} = 0; {i} < {end}; {i}++) {{ {body} }}")
    }

    /// A label, or a jump to any label of the region. Each work-item has only a few `jumps`, so it ends.
    fn label_or_goto(&mut self) -> String {
        if self.random.bool() {
            self.labels += 1;
            format!("label{}:;", self.labels - 1)
        } else {
            format!("if (({}) && jumps-- > 0) goto {SOME_LABEL};", self.condition())
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        if self.has_gotos && self.random.u32(..4) == 0 {
            return self.label_or_goto();
        }
        let variable = self.variable();
        match self.random.u32(..if depth == 0 { 8 } else { 15 }) {
            0 | 1 if self.stores < STORES => self.store(),
            2 => format!("own[{}] += {variable};", self.pick(&["n & 3", "a & 3"])),
            3 if self.loops > 0 => {
                format!("if ({}) {};", self.condition(), self.pick(&["break", "continue"]))
            }
            4 => {
                let word = self.word(1);
                format!("for (int j = id; j < 9 * n; j += 40) {variable} = {variable} * 5 + {word};")
            }
            5 if self.random.bool() => self.volatile_accesses(),
            5 => format!("kept += {variable};"),
            6 if self.has_aggregates => self.aggregate_assignment(),
            8 | 9 => {
                format!(
                    "if ({}) {{ {} }} else {{ {} }}",
                    self.condition(),
                    self.block(depth - 1),
                    self.block(0)
                )
            }
            10 | 11 => self.counted_loop(depth),
            12 if self.has_gotos => self.loop_with_two_entries(),
            12..15 => self.partly_set_variable(depth),
            _ => format!("{variable} = {variable} * 3 + {};", self.word(2)),
        }
    }

    fn block(&mut self, depth: u32) -> String {
        (0..self.random.u32(1..4)).map(|_| self.statement(depth) + "\n").collect()
    }

    /// Statements with no barrier among them. A `goto` stays within them, but may enter a branch or a loop.
    fn region(&mut self) -> String {
        let first_label = self.labels;
        let mut text = self.block(2);
        if self.labels == first_label {
            text += &format!("label{first_label}:;");
            self.labels += 1;
        }
        while text.contains(SOME_LABEL) {
            text = text.replacen(
                SOME_LABEL,
                &format!("label{}", self.random.usize(first_label..self.labels)),
                1,
            );
        }
        text
    }

    fn source(mut self) -> String {
        let has_barriers = self.random.bool();
        let mut first = self.region();
        if has_barriers {
            let (keeps, sync) = (self.condition(), "barrier(CLK_LOCAL_MEM_FENCE);");
            first = format!(
                "for (int k = mine; k < 256; k += get_local_size(0) * get_local_size(1)) shared[k] = k; {sync}
                 for (int turn = 0; turn < n / 6; turn++) {{
                     {first} bool keeps = {keeps}; {sync} if (keeps) shared[mine] = a; {sync}
                 }}"
            );
        }
        let (returns, second) = (self.condition(), self.region());
        let shared = if has_barriers { "local uint shared[256]" } else { "global uint *shared = in" };
        let local_x = if has_barriers || self.random.bool() { "get_local_id(0)" } else { "id" };
        let unset: String = (0..self.unset_variables)
            .map(|n| format!("uint early{n} = 0, maybe{n}; bool is_set{n} = false; "))
            .collect();
        let members =
            "record.words[n % 3] ^ record.step ^ record.total ^ overlay.words[0] ^ *chosen ^ *cursor";
        format!(
            "{TYPES}
             kernel void k(global uint *in, global uint *out, global uint *edge, global uchar *ends,
                           volatile global uint *mirror, int n, int one) {{
                 {shared};
                 int id = get_global_id(1) * get_global_size(0) + get_global_id(0), x = {local_x};
                 int mine = get_local_id(1) * get_local_size(0) + x & 255, i0 = 0, i1 = 0, i2 = 0, jumps = 5;
                 uint a = in[id], b = id, c = n, d = 5, own[4] = {{1, 2, 3, 4}}, *chosen = own;
                 volatile uint kept = n;
                 Record record = {{1, -2, {{3, 4, 5}}, a}};
                 Overlay overlay = {{a * 0x100000003ul}};
                 {unset}
                 in += {};
                 global uint *cursor = in + id;
                 {first} if ({returns} && id % 50 == 27) return; {second}
                 out[id] = a ^ b * 3 ^ c * 5 ^ d * 7 ^ own[n & 3] ^ kept ^ {};
             }}",
            3 * REACH,
            if self.has_aggregates { members } else { "0" },
        )
    }
}
