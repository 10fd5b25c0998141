//! Seeded random kernels must give the same in lanes as one work-item at a time.
//!
//! `OCHRE_TEST_SEEDS=n` tries more of them.

use fastrand::Rng;
use ochre_abi::Target;

use crate::launch::{Program, Range, buffer, value};
use crate::seeds::seeds;

/// No range has more work-items, and no index is further from 0.
const ITEMS: usize = 256;
const REACH: i32 = 4000;

/// The stores in a kernel, each of which has its own part of the output.
const STORES: usize = 12;
const PART: usize = 8 * ITEMS;

/// Writes one kernel. Its variables `a` to `d` hold any words.
struct Writer {
    random: Rng,
    stores: usize,
    loops: usize,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// An `int` of the kinds that indices are made of, and a bound on its size.
    fn index(&mut self, depth: u32) -> (String, i32) {
        if depth == 0 {
            let round = format!("i{}", self.random.usize(..=self.loops));
            let leaves = [
                ("id", 256),
                ("id", 256),
                ("x", 256),
                ("n", 13),
                ("one", 2),
                ("(int)(a & 15)", 15),
                (&round, 8),
            ];
            let (text, bound) = self.pick(&leaves);
            return (text.into(), bound);
        }
        let ((p, bound), (q, other)) = (self.index(depth - 1), self.index(depth / 2));
        let k = self.pick(&[1, 2, 3, 4, 7, 16, 17, 32, 40]);
        let (text, grown) = match self.random.u32(..14) {
            0 | 1 => (format!("({p} + {q})"), bound + other),
            2 => (format!("({p} - {q})"), bound + other),
            3 => (format!("({k} - {p})"), bound + k),
            4 => (format!("({p} * {k})"), bound * k),
            5 => (format!("({p} * {q})"), bound * other),
            6 => (format!("clamp({p}, {k} - 9, {k} + n)"), k + 13),
            7 => (format!("min({p}, {q})"), bound.max(other)),
            8 => (
                format!(
                    "({p} {} {})",
                    self.pick(&["/", "%"]),
                    self.pick(&["(n + 24)", "-one", "40", "(x + 1)"])
                ),
                bound,
            ),
            9 => (format!("(int)((ulong)abs({p}) {} (n + 7))", self.pick(&["/", "%"])), bound),
            10 => (format!("({p} >> {})", k % 7), bound),
            11 => (format!("({p} & {})", self.pick(&[7, 31, 0x70, 0xfe])), 255),
            12 => (format!("({q} < {k} ? {p} : {q})"), bound.max(other)),
            _ => (format!("(int)((uint){p} - {k}u + INT_MAX + {k}u - INT_MAX)"), bound),
        };
        if grown <= REACH { (text, grown) } else { (p, bound) }
    }

    fn word(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.pick(&["a", "b", "c", "d", "(uint)id", "(uint)n"]).into();
        }
        let (p, at) = (self.word(depth - 1), self.index(2).0);
        match self.random.u32(..11) {
            0 | 1 => format!("in[{at}]"),
            2 => format!("(uint)((global {} *)in)[{at}]", self.pick(&["uchar", "short", "ulong"])),
            3 => format!("vload3({at}, in).z + vload2({at}, in).x"),
            4 => format!("own[{}]", self.pick(&["n & 3", "b & 3", "2"])),
            5 => format!(
                "shared[{}]",
                self.pick(&["mine", "255 - mine", "mine / 2", "(mine + n) % 256", "c & 255"])
            ),
            6 => format!("(uint){at}"),
            7 => format!("({p} {} (d | 1))", self.pick(&["/", "%"])),
            8 => format!("(uint)({p} * 0x100000001ul % (ulong)(id + 1))"),
            _ => format!("({p} {} {})", self.pick(&["+", "^", "*", "-"]), self.word(depth - 1)),
        }
    }

    fn condition(&mut self) -> String {
        match self.random.u32(..9) {
            0 => format!("{} & 4", self.word(1)),
            1 => format!("{} % 29 != 0", self.word(1)),
            2 => format!("{} < {}", self.index(1).0, self.random.i32(..).rem_euclid(150)),
            3 => format!("id > n && {}", self.condition()),
            4 => format!("!({} || {})", self.condition(), self.condition()),
            5..8 => {
                // Some of these wrap from one lane to the next.
                let side =
                    self.pick(&["id", "2 * id", "90 - id", "(uint)id - 41u", "(int)(id + (INT_MAX - 70u))"]);
                let relation = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
                format!("({side}) {relation} n * {}", self.random.i32(-3..12))
            }
            _ => format!("n {} 5", self.pick(&["<", ">"])),
        }
    }

    fn statement(&mut self, depth: u32) -> String {
        let variable = self.pick(&["a", "b", "c", "d"]);
        match self.random.u32(..if depth == 0 { 6 } else { 10 }) {
            0 | 1 if self.stores < STORES => {
                self.stores += 1;
                let (ty, at) = (
                    self.pick(&["uint", "uint", "uchar", "ushort"]),
                    self.pick(&["id", "255 - id", "3 * id", "id * one", "7 * id"]),
                );
                format!("((global {ty} *)(out + {}))[{at}] += {};", self.stores * PART, self.word(1))
            }
            2 => format!("own[{}] += {variable};", self.pick(&["n & 3", "a & 3"])),
            3 if self.loops > 0 => {
                format!("if ({}) {};", self.condition(), self.pick(&["break", "continue"]))
            }
            6 | 7 => format!(
                "if ({}) {{ {} }} else {{ {} }}",
                self.condition(),
                self.block(depth - 1),
                self.block(depth / 2 * 2 / 3)
            ),
            8 | 9 => {
                let end = self.pick(&["n / 3", "(id & 3)", "id / 37", "(b & 7)"]);
                self.loops += 1;
                let (i, body) = (format!("i{}", self.loops), self.block(depth - 1));
                self.loops -= 1;
                format!("for (int {i} = 0; {i} < {end}; {i}++) {{ {body} }}")
            }
            4 => {
                format!(
                    "for (int j = id; j < 9 * n; j += 40) {variable} = {variable} * 5 + {};",
                    self.word(1)
                )
            }
            _ => format!("{variable} = {variable} * 3 + {};", self.word(2)),
        }
    }

    fn block(&mut self, depth: u32) -> String {
        (0..self.random.u32(1..4)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn kernel(&mut self) -> String {
        let has_barriers = self.random.bool();
        let mut body = self.block(2);
        if has_barriers {
            let (keeps, sync) = (self.condition(), "barrier(CLK_LOCAL_MEM_FENCE);");
            body = format!(
                "for (int k = mine; k < 256; k += get_local_size(0) * get_local_size(1)) shared[k] = k; {sync}
                 for (int turn = 0; turn < n / 6; turn++) {{ {body} bool keeps = {keeps}; {sync} if (keeps) shared[mine] = a; {sync} }}"
            );
        }
        let shared = if has_barriers { "local uint shared[256]" } else { "global uint *shared = in" };
        let local_x = if has_barriers || self.random.bool() { "get_local_id(0)" } else { "id" };
        format!(
            "kernel void k(global uint *in, global uint *out, int n, int one) {{
                 {shared};
                 int id = get_global_id(1) * get_global_size(0) + get_global_id(0), x = {local_x}, i0 = 0;
                 int mine = get_local_id(1) * get_local_size(0) + x & 255;
                 uint a = in[id], b = id, c = n, d = 5, own[4] = {{1, 2, 3, 4}};
                 in += {};
                 {body} if ({} && id % 50 == 27) return; {}
                 out[id] = a ^ b * 3 ^ c * 5 ^ d * 7 ^ own[n & 3];
             }}",
            3 * REACH,
            self.condition(),
            self.block(2),
        )
    }
}

#[test]
fn random_kernels_agree_with_single_work_items() {
    let tile = |x, y| Range { groups: [2, 2, 1], local: [x, y, 1], offset: [0; 3] };
    for seed in seeds(0..24) {
        let mut writer = Writer { random: Rng::with_seed(seed), stores: 0, loops: 0 };
        let (source, target) =
            (writer.kernel(), if seed % 4 == 3 { Target::HostBaseline } else { Target::Host });
        let mut input: Vec<_> = (0..7 * REACH).map(|_| writer.random.u32(..)).collect();
        let [wide, single] =
            ["-w", "-w -cl-opt-disable"].map(|options| Program::build_for(&target, &source, options));
        let lanes = [&wide, &single].map(|program| program.code.kernels[0].sub_group_size);
        assert!(lanes[0] > 1 && lanes[1] == 1, "seed {seed} has {lanes:?} lanes:\n{source}");
        for (range, one) in [
            (Range::line(4, 64), 1),
            (Range::line(2, 128), 2),
            (Range::line(5, 51), 1),
            (tile(8, 8), 1),
            (tile(5, 3), 2),
        ] {
            let [found, expected] = [&wide, &single].map(|program| {
                let mut output = vec![0u32; (STORES + 1) * PART];
                program.run(
                    "k",
                    range,
                    &mut [buffer(&mut input), buffer(&mut output), value(&13), value(&one)],
                );
                output
            });
            assert!(found == expected, "seed {seed} differs on {target:?} in {range:?}:\n{source}");
        }
    }
}
