//! What refusals say, what a module's text can define, and the limits on a kernel's size. What
//! kernels compute is compared with CPython in `python/tests`.

use super::*;
use crate::ops::Element;

const VECTOR: ArgumentType = ArgumentType::Array(Element::F64, 1);

fn translated(text: &str) -> Result<Translation, CompileError> {
    let mut module = ModuleResolver::new("kernels.py", text)?;
    let call = CallTypes { positional: vec![VECTOR], keywords: Vec::new() };
    let function = module.function("kernel")?;
    let translation = translate(&mut module, function, &call, false)?;
    looplift_graph::verify(&translation.graph).unwrap();
    Ok(translation)
}

fn refusal(text: &str) -> String {
    translated(text).expect_err("it is refused").to_string()
}

#[test]
fn a_value_that_the_module_may_change_cannot_be_used() {
    let module = |statements: &str| {
        format!(
            "import numpy as np
TABLE = np.ones(3)
COUNT = 2
def kernel(x):
    total, out = COUNT, np.zeros_like(TABLE)
    total += 1
    out[0] = total
    x[0] = TABLE[0]
    return out
def rows():
    return TABLE.reshape(1, 3)
def reset():
    global COUNT
    COUNT = 0
{statements}"
        )
    };
    for harmless in [
        "print(kernel(np.ones(3)), rows())",
        "other = np.sort(TABLE)\nother[0] = 0",
        "other = TABLE.copy()\nother[0] = TABLE.sum()",
        "other = np.clip(TABLE, 0, 1) * TABLE\nother /= len(TABLE)",
        "import numpy as np\nnp.random.seed(COUNT)",
        "def unused():\n    TABLE[0] = 5",
        "class Point:\n    def __repr__(self):\n        return str(vars(self))",
        "if __name__ == '__main__':\n    TABLE[0] = 5",
    ] {
        translated(&module(harmless)).unwrap();
    }
    for change in [
        "TABLE[0] = 5",
        "TABLE.shape = 3, 1",
        "np.random.shuffle(TABLE)",
        "np.sqrt(TABLE, TABLE)",
        "same = np.add(TABLE, 1, out=TABLE[::-1])",
        "part = TABLE[1:]\npart += 1",
        "for row in rows():\n    row.fill(0)",
        "kernel(x=TABLE)",
        "reset()",
        "np.clip(TABLE, 2, 3, TABLE)",
        "np.nan_to_num(TABLE, copy=False)",
        "import other\nother.use(TABLE)",
        "import looplift\nlooplift.jit(kernel)(TABLE)",
        "kernel(*[TABLE])",
        "max([TABLE], key=kernel)",
        "(lambda: TABLE)()[0] = 5",
        "(same := TABLE)[0] = 5",
        "[part.fill(5) for part in [TABLE]]",
        "[fill(5) for fill in [TABLE.fill]]",
        "held = {'table': TABLE}.copy()\nheld['table'][0] = 5",
        "held = [None]\nsame = held\nsame[0] = TABLE\nheld[0][0] = 5",
        "class Box:\n    held = TABLE\nBox.held[0] = 5",
        "class Box:\n    def get(self):\n        return TABLE\nBox().get()[0] = 5",
        "def parts():\n    yield TABLE\nfor part in parts():\n    part[0] = 5",
        "def mark(function):\n    TABLE[0] = 5\n@mark\ndef other(): pass",
        "match TABLE:\n    case same:\n        same[0] = 5",
        "if __name__ == '__main__':\n    pass\nelse:\n    TABLE[0] = 5",
        "globals()['COUNT'] = 5",
    ] {
        assert!(refusal(&module(change)).contains("only Python can run"), "{change}");
    }
}

#[test]
fn a_name_that_the_module_binds_twice_cannot_be_used() {
    for module in [
        "def f(): return 1\nA = f()\ndef f(): return 2",
        "from math import e as c\nA = c\nfrom math import pi as c",
        "pi = 3\nA = pi\nfrom math import pi",
        "A = abs(-1)\ndef abs(x): return x",
        "A = 1\nB = (A := 2)",
        "from math import e as A\nif True:\n    from math import pi as A",
        "e = 1\nfrom math import *\nA = e",
        "from math import *\nA = pow(2, 3)",
    ] {
        let text = format!("{module}\ndef kernel(x): return A");
        assert!(refusal(&text).contains("only Python can run"), "{module}");
    }
}

#[test]
fn every_blocker_is_listed() {
    insta::assert_snapshot!(refusal(
        "import numpy as np

def noise(n):
    return np.random.normal(size=n)

def kernel(x):
    y = x + noise(len(x))
    for value in y:
        print(value, missing)
    with open('log') as log:
        label = f'{y}'
"
    ));
}

#[test]
fn a_write_that_might_be_seen_through_a_copy() {
    insta::assert_snapshot!(refusal(
        "def kernel(x):
    state, history = x.copy(), []
    for value in x:
        history.append(state)
        state += value
    return history
"
    ));
}

#[test]
fn a_change_of_rank() {
    insta::assert_snapshot!(refusal(
        "def kernel(x):
    total = 0.0
    for value in x:
        total = total + x * value
    return total
"
    ));
}

#[test]
fn a_false_hint() {
    insta::assert_snapshot!(refusal(
        "from looplift import loop_options

def kernel(x):
    total = 0.0
    for value in x:
        loop_options(name='total', exclude=['total'])
        total += value
    return total
"
    ));
}

#[test]
fn bad_syntax_and_a_missing_function() {
    insta::assert_snapshot!(refusal("def kernel(x):\n    return x +\n"));
    insta::assert_snapshot!(refusal("def first(): pass\ndef second(): pass\n"));
}

#[test]
fn a_module_defines_constants_and_ignores_the_rest() {
    let text = "import math, sys
import numpy as np
import looplift

class Bad(ValueError): pass

LOW, HIGH = 0.5, 2 * math.pi
TAPS = np.array([LOW,
                 HIGH])
COUNT = 0
COUNT += int(sys.argv[1])
double = lambda x: 2 * x
print(open('file').read())

@looplift.jit(fastmath=True)
def kernel(x, limit=HIGH):
    if x[0] > limit:
        raise Bad('too large')
    return double(x[:2] @ TAPS)
";
    assert!(translated(text).unwrap().graph.to_string().contains("check.Bad"));
    let module = ModuleResolver::new("kernels.py", text).unwrap();
    let function = module.function("kernel").unwrap();
    assert!(module.wants_fastmath(function));
    assert_eq!(module.parameters(function), ["x".into(), "limit".into()]);
    assert!(refusal(&text.replace("x[0] >", "COUNT >")).contains("set by code on line 11"));
    assert!(refusal(&text.replace("return", "TAPS[0] =")).contains("can only read"));
    assert!(refusal(&text.replace("math.pi", "TAPS[0]")).contains("calls itself"));
}

#[test]
fn only_what_a_loop_needs_is_carried() {
    let text = "def kernel(x):
    total, best = 0, 0.0
    for i in range(1, len(x)):
        step = x[i] - x[i - 1]
        total += step
        if step > best:
            best = step
    return total, best
";
    insta::assert_snapshot!(translated(text).unwrap().graph);
}

#[test]
fn nested_loops_take_polynomial_time() {
    let mut text = "def kernel(x):\n    total = 0\n".to_owned();
    for depth in 1..20 {
        let indent = "    ".repeat(depth);
        text += &format!("{indent}out{depth} = []\n{indent}for v in x:\n");
        text += &format!("{indent}    out{depth}.append(total)\n{indent}    total += v\n");
    }
    translated(&(text + "    return total\n")).unwrap();
}

#[test]
fn no_text_is_too_deep_or_too_large_to_refuse() {
    let kernel = |body: String| refusal(&format!("def kernel(x):\n{body}\n"));
    let deep = [
        format!("    return x{}", " + x".repeat(20_000)),
        format!("    return {}x{}", "(-".repeat(5_000), ")".repeat(5_000)),
        format!("    return x{}", ".T".repeat(20_000)),
        "    if x[0] < len(x): return 1\n    x[0] -= 1\n".repeat(300),
        format!(
            "    return {}",
            "[0 for _ in x if x[0] ".to_owned() + &"for _ in x ".repeat(300) + "]"
        ),
        "    x = (x, x)\n".repeat(100),
        "    items = []\n    items.append(items)".into(),
    ];
    for body in deep {
        assert!(kernel(body).contains("nest"));
    }
    let growing = "    t = ()\n    for v in x:\n        t = (t, t, v)\n    return t";
    assert!(kernel(growing.into()).contains("too many different forms"));

    let helper = |k: usize| format!("def f{k}(x): return f{0}(x) + f{0}(x)\n", k + 1);
    let helpers: String = (0..40).map(helper).collect();
    let text = helpers + "def f40(x): return 1\ndef kernel(x): return f0(x)\n";
    assert!(refusal(&text).contains("too large"));
}
