//! The `looplift` binary. Files that other programs write and read are tested from Python.

use std::{
    fs,
    process::{Command, Stdio},
};

fn command(kernel: &str, arguments: &[&str]) -> Command {
    let (action, name) = kernel.split_once(' ').unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_looplift"));
    command.arg(action).arg(format!("examples/kernels.py:{name}")).args(arguments);
    command
}

/// What a command such as `run row_sums` prints when it succeeds.
fn output(kernel: &str, arguments: &[&str]) -> String {
    let done = command(kernel, arguments).output().unwrap();
    assert!(done.status.success() && done.stderr.is_empty(), "{done:?}");
    String::from_utf8(done.stdout).unwrap()
}

/// What it says when it fails.
fn complaint(kernel: &str, arguments: &[&str]) -> String {
    let done = command(kernel, arguments).output().unwrap();
    assert!(done.status.code() == Some(1) && done.stdout.is_empty(), "{done:?}");
    String::from_utf8(done.stderr).unwrap()
}

#[test]
fn json_goes_in_and_comes_out() {
    assert_eq!(output("run row_sums", &["rows=[[1.0, 2.0], [], [3.0]]"]), "[3.0, 0.0, 3.0]\n");
    assert_eq!(output("run row_sums", &["rows=[[1, 2], [3, 4]]"]), "[3, 7]\n");
    assert_eq!(output("run row_sums", &["rows=[[-0,1]]"]), "[1]\n");
    assert!(complaint("run smooth", &["x=[NaN,1e400]"]).contains("range at line 1 column 10"));
    assert_eq!(output("run row_sums", &["rows=[[NaN], [1, -Infinity]]"]), "[NaN, -Infinity]\n");
    assert_eq!(
        output("run softmax_rows", &["scores:ragged[f32]=[[1, 1], [0]]"]),
        "[[0.5, 0.5], [1.0]]\n"
    );
    assert_eq!(output("run smooth", &["alpha=0.25", "x=[4, 0]"]), "[4.0, 3.0]\n");
    assert_eq!(output("run fibonacci", &["n=10"]), "55.0\n");
}

#[test]
fn a_json_object_is_a_dictionary_in_its_own_order() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernels.py");
    fs::write(&file, "def doubled(d):\n    return [2 * value for value in d.values()]\n").unwrap();
    let mut run = Command::new(env!("CARGO_BIN_EXE_looplift"));
    run.args(["run", &format!("{}:doubled", file.display()), r#"d={"z": 0.5, "a": [1, 2]}"#]);
    assert_eq!(String::from_utf8_lossy(&run.output().unwrap().stdout), "[1.0, [2, 4]]\n");
}

#[test]
fn gradients_are_run_and_explained() {
    let arguments = ["target=1", "rows=[[1.0, 2.0], [4.0]]", "--grad", "rows,target"];
    let floats = arguments.map(|argument| argument.replace("target=1", "target=1.0"));
    let floats = floats.each_ref().map(String::as_str);
    assert_eq!(output("run squared_misses", &floats), "[[[4.0, 4.0], [6.0]], -10.0]\n");
    assert!(output("explain squared_misses", &floats).contains("(backward)"));
    assert!(complaint("run squared_misses", &arguments).contains("argument 1 holds int64"));
    let missing = complaint("run squared_misses", &["target=1.0", "--grad", "target"]);
    assert!(missing.contains("`rows` must be given"));
}

#[test]
fn results_can_be_read_back_from_every_format() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["out.json", "out.npy", "out.parquet", "out.arrow"] {
        let file = folder.path().join(name).display().to_string();
        assert_eq!(output("run smooth", &["x=[4.0, 0.0]", "-o", &file]), "");
        assert_eq!(output("run smooth", &[&format!("x={file}")]), "[4.0, 3.0]\n");
    }
}

#[test]
fn a_failed_run_leaves_the_output_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("out.json");
    fs::write(&file, "before").unwrap();
    complaint("run smooth", &["x=[]", "-o", file.to_str().unwrap()]);
    assert_eq!(fs::read_to_string(file).unwrap(), "before");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
#[cfg(unix)]
fn the_output_is_written_through_a_symbolic_link() {
    let folder = tempfile::tempdir().unwrap();
    let [link, real] = ["link.json", "real.json"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink("real.json", &link).unwrap();
    for (argument, result) in [("n=1", "1.0\n"), ("n=10", "55.0\n")] {
        output("run fibonacci", &[argument, "-o", link.to_str().unwrap()]);
        assert_eq!(fs::read_to_string(&real).unwrap(), result);
    }
}

#[test]
fn mistakes_are_explained() {
    let mistakes: [(&str, &[&str]); 15] = [
        ("run smooth", &["x=[]"]),
        ("run smooth", &[]),
        ("run smooth", &["y=1"]),
        ("run smooth", &["x=[1]", "x=[2]"]),
        ("run smooth", &["[1]"]),
        ("run smooth", &["x=[1, 2"]),
        ("run smooth", &["x=True"]),
        ("run fibonacci", &["n=100000000000000000000"]),
        ("run smooth", &["x=[[1], [2, null]]"]),
        ("run smooth", &["x:u8[:]=[1, 256]"]),
        ("run smooth", &["x:f32[:, :]=[[1], []]"]),
        ("run smooth", &["x=absent.npy"]),
        ("run smooth", &["x=f32[:]"]),
        ("run smooth", &["x=[1]", "-o", "out.csv"]),
        ("run absent", &[]),
    ];
    insta::assert_snapshot!(
        mistakes.map(|(kernel, arguments)| complaint(kernel, arguments)).concat()
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut dump = command("dump-clif softmax_rows", &["scores=ragged[f32]"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let done = dump.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(done.status.success() && done.stderr.is_empty(), "{done:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_one_line_and_a_failure() {
    for (kernel, argument) in [("run fibonacci", "n=10"), ("dump-clif fibonacci", "n=int")] {
        let full = fs::OpenOptions::new().write(true).open("/dev/full").unwrap();
        let done = command(kernel, &[argument]).stdout(full).output().unwrap();
        let said = String::from_utf8_lossy(&done.stderr);
        assert_eq!((done.status.code(), said.lines().count()), (Some(1), 1), "{said}");
        assert!(said.contains("No space left"), "{said}");
    }
}

#[test]
fn carried_scalars_are_named_parameters_of_a_loop_block() {
    let dump = output("dump-clif fibonacci", &["n=int"]);
    let block =
        dump.split("\n\n").find(|block| block.contains("= current") && block.contains("fadd"));
    // Renumbered from 0, so that only the loop's own code matters.
    let mut seen = Vec::new();
    let mut renumber = |word: &str| {
        let kind = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
        if !matches!(kind, "v" | "block") {
            return word.to_string();
        }
        seen.extend((!seen.iter().any(|known| known == word)).then(|| word.to_string()));
        let earlier = seen.iter().take_while(|known| *known != word);
        format!("{kind}{}", earlier.filter(|known| known.starts_with(kind)).count())
    };
    let words = block
        .unwrap()
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric());
    insta::assert_snapshot!(String::from_iter(
        words.map(|word| renumber(&String::from_utf8_lossy(word)))
    ));
}

#[test]
fn every_stage_and_another_machine_can_be_shown() {
    let dump =
        |options: &[&str]| output("dump-clif row_sums", &[&["rows=ragged[f32]"], options].concat());
    let stages = ["graph", "lowered", "clif", "opt", "asm"].map(|stage| dump(&["--stage", stage]));
    assert!(stages.iter().all(|text| text.contains("row_sums")));
    assert_eq!(stages.map(|text| text.contains("brif")), [false, false, true, true, false]);
    assert!(dump(&["--stage", "asm", "--target", "aarch64"]).contains("fadd"));
    assert!(dump(&["--dot"]).starts_with("digraph"));
    assert!(output("explain smooth", &["x=f64[:]"]).contains("level"));
}
