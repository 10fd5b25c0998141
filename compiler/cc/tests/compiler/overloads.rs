//! A program's own `overloadable` functions that have the names of built-in ones.

use ochre_abi::Target;

use crate::client::{compiler, stored};

/// What `expression` gives after `definitions`, and the build log.
fn evaluate(definitions: &str, expression: &str) -> (i32, String) {
    let source = format!(
        "#define OVERLOAD __attribute__((overloadable))
        {definitions}
        kernel void k(global int *out) {{ *out = {expression}; }}"
    );
    let output = compiler(None).build(source.as_bytes(), "", &Target::Host);
    let log = output.as_ref().map(|output| output.log.clone()).unwrap_or_default();
    (stored(output), log)
}

#[test]
fn calls_choose_among_own_and_built_in_overloads() {
    for (definitions, expression, expected) in [
        // One overload replaces a built-in one, and another has new parameters.
        ("OVERLOAD int max(int a, int b) { return 7; }", "max(1, 2) + 10 * max(0.5f, 2.5f)", 32),
        ("OVERLOAD int max(int a, int b, int c) { return max(max(a, b), c); }", "max(1, 9, 2)", 9),
        // These would conflict with a declaration of the built-in function.
        ("static OVERLOAD int sign(float x) { return 5; }", "sign(1.f) + sign(-2.0)", 4),
        (
            "OVERLOAD uint abs(int x) { return abs((long)x) + 1; } static OVERLOAD int abs(short x) { return 20; }",
            "abs(-3) + abs((short)1) + abs((char)-100)",
            124,
        ),
        // The built-in functions do not call it, whether for a vector's components or for the compiler's own maths.
        (
            "OVERLOAD float exp(float x) { return 7; }",
            "exp(*out * 0.f) + 10 * exp((float4)(*out * 0.f)).y",
            17,
        ),
        ("OVERLOAD float cos(float x) { return __builtin_cosf(x) + 2; }", "cos(*out * 0.f)", 3),
        // A variable hides all the functions.
        ("OVERLOAD int min(int x) { int min = x; return min + 1; }", "min(min(3), 9)", 4),
    ] {
        assert_eq!(evaluate(definitions, expression), (expected, String::new()), "{definitions}");
    }
}

#[test]
fn built_in_functions_do_not_call_the_programs_overloads() {
    let definitions = "OVERLOAD size_t get_local_id(uint d) { return 40; }";
    assert_eq!(evaluate(definitions, "get_local_id(1) + get_global_id(1) + 2").0, 42);
}

#[test]
fn a_call_that_would_be_ambiguous_goes_to_the_programs_overload_with_a_warning() {
    let definitions = "OVERLOAD float sqrt(float x) { return 30; } OVERLOAD int max(int a) { return a; }";
    let (value, log) = evaluate(definitions, "sqrt(4) + max(max(1), 2)");
    assert_eq!(value, 32);
    assert!(
        log.starts_with("warning: the program's own overloads of 'sqrt' hide") && log.lines().count() == 1
    );
}
