//! Link-time allocation from end to end, on the benchmark's interpreter, with the real LLVM and plugin.

#![cfg(target_os = "linux")]

mod common;

use std::fs;
use std::path::Path;

use common::chordal;
use snapbox::cmd::{Command, OutputAssert};
use tempfile::TempDir;

const SOURCES: [&str; 4] = ["expressions", "main", "scanner", "statements"];
const FLAGS: &str = "-O2 -fvisibility=hidden -mllvm -chordal-check";
const PRINTED: &str = "17711\n3245\n12917\n2659\n163779\n742091 statements\n";

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(TempDir::new().unwrap());
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../bench/interpreter");
        for entry in sources.read_dir().unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), project.0.path().join(entry.file_name())).unwrap();
        }
        project
    }

    fn run(&self, args: &str) -> OutputAssert {
        chordal(args).current_dir(&self.0).assert()
    }

    /// `{}` in `args` stands for the stem of each source in turn.
    #[track_caller]
    fn each(&self, args: &str) {
        SOURCES
            .iter()
            .for_each(|stem| _ = self.run(&args.replace("{}", stem)).success().stderr_eq(""));
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    #[track_caller]
    fn links_and_runs(&self, args: &str) {
        self.run(&format!("cc {FLAGS} {args} -o program")).success().stderr_eq("");
        Command::new(self.0.path().join("program")).assert().success().stdout_eq(PRINTED);
    }

    #[track_caller]
    fn fails(&self, args: &str, message: &str) {
        let errors = self.run(args).failure().get_output().stderr.clone();
        let errors = String::from_utf8_lossy(&errors);
        assert!(errors.contains(message) && !errors.contains("Stack dump"), "{args}: {errors}");
    }
}

fn all(extension: &str) -> String {
    SOURCES.map(|stem| format!("{stem}.{extension}")).join(" ")
}

#[test]
fn full_lto_keeps_globals_in_registers() {
    let project = Project::new();
    project.each(&format!("cc {FLAGS} -flto -c {{}}.c"));
    project.links_and_runs(&format!("-flto {}", all("o")));
    let loads = |options: &str| {
        project
            .run(&format!("cc -O2 -flto {options} -Wl,--lto-emit-asm {} -o a", all("o")))
            .success();
        project.read("a.lto.s").matches("cursor(%rip), %").count()
    };
    assert!(loads("") * 2 < loads("-mllvm -chordal-ipra=false"));
}

#[test]
fn thin_lto_follows_a_plan_whatever_its_cache_holds() {
    let project = Project::new();
    project.each(&format!("cc {FLAGS} -flto=thin -c {{}}.c"));
    let link = format!("-flto=thin -Wl,--thinlto-cache-dir=cache {}", all("o"));
    for _ in 0..2 {
        project.links_and_runs(&format!("{link} -mllvm -chordal-summary=summaries/"));
        project.run("plan summaries -o plan").success();
        fs::remove_dir_all(project.0.path().join("summaries")).unwrap();
    }
    assert!(project.read("plan").contains("takes gives"));
    project.links_and_runs(&format!("{link} -mllvm -chordal-plan=plan"));
    project.write("plan", "chordal plan 1\nend\n");
    project.fails(&format!("cc {FLAGS} {link} -mllvm -chordal-plan=plan"), "is stale");
}

#[test]
fn separate_compilations_keep_a_plan_or_do_not_link() {
    let project = Project::new();
    project
        .each(&format!("cc {FLAGS} -mllvm -chordal-summary={{}}.summary -c {{}}.c -o {{}}.first"));
    project.run(&format!("plan {} -o plan", all("summary"))).success();
    project.run("plan .").success().stdout_eq(project.read("plan"));
    project.each(&format!("cc {FLAGS} -mllvm -chordal-plan=plan -c {{}}.c"));
    project.write("untidy", &format!("\u{feff}{}", project.read("plan").replace('\n', " \r\n")));
    project.run(&format!("cc {FLAGS} -mllvm -chordal-plan=untidy -c main.c")).success();
    project.write("other", &(project.read("plan") + "# Other words make it another plan.\n"));
    project
        .run(&format!("cc {FLAGS} -mllvm -chordal-plan=other -c scanner.c -o scanner.other"))
        .success();

    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        project.links_and_runs(&format!("{linker} {}", all("o")));
        let with =
            |object: &str, instead| format!("cc {linker} {}", all("o").replace(object, instead));
        project.fails(&with("scanner.o", "scanner.other"), "all_objects_must_follow_one_plan");
        project.fails(&with("statements.o", "statements.first"), "undefined");
    }

    project.write(
        "main.c",
        &project.read("main.c").replace("top = frame + LETTERS", "top = frame + 99"),
    );
    project.fails(&format!("cc {FLAGS} -mllvm -chordal-plan=plan -c main.c"), "is stale");
    project.fails("cc -mllvm -chordal-plan=gone -c main.c", "cannot read the plan gone");
    project.fails("cc -mllvm -chordal-plan=main.summary -c main.c", "expected `chordal plan 1`");
}

#[test]
fn a_plan_lets_a_caller_rely_on_a_leaf_in_another_file() {
    let project = Project::new();
    project.write("mix.c", "long mix(long x) { return x * 31 ^ x >> 7; }\n");
    project.write(
        "fold.c",
        "long mix(long);\nlong fold(long *p, long n, long a) {\n\
         long s = 0; while (n--) s += mix(*p++) ^ a; return s; }\n",
    );
    // A frame has the return address, and perhaps the frame pointer.
    for (target, frame) in [("aarch64", 2), ("riscv64", 1), ("x86_64", 0)] {
        let saves = |option| {
            let flags = format!("{FLAGS} --target={target}-linux-gnu -mllvm -chordal-{option}");
            project.run(&format!("cc {flags} -S mix.c fold.c")).success();
            project.read("fold.s").matches(".cfi_offset").count()
        };
        assert!(saves("summary=summaries/") > frame, "{target}");
        project.run("plan summaries -o plan").success();
        assert_eq!(saves("plan=plan"), frame, "{}", project.read("fold.s"));
    }

    project.write("plan", &project.read("plan").replace("{clobbers rax", "{clobbers"));
    project.fails(&format!("cc {FLAGS} -mllvm -chordal-plan=plan -S mix.c"), "in function 'mix'");
}

#[test]
fn bad_summaries_are_named() {
    let project = Project::new();
    project.fails("plan .", ". has no .summary file");
    project.fails("plan main.c", "expected `chordal summary 1`");
    project.write("a.summary", "chordal summary 2\n");
    project.fails("plan .", "this summary has version 2");
    for (name, fingerprint) in [("a", 1), ("b", 2)] {
        let module = format!("module {name}.c {fingerprint} {{procedures 1}}");
        let text = format!(
            "chordal summary 1\n{module}\nprocedure main exported {{linkage exact}}\nend\n"
        );
        project.write(&format!("{name}.summary"), &text);
    }
    project.fails("plan . -o plan", "`main` is defined in both a.c and b.c");
    project.fails("plan . -o a.summary", "is an input");
    assert!(!project.0.path().join("plan").exists());
}
