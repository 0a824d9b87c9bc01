//! Running from a folder: the cache, and files with unusual names.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::time::Duration;

use crate::site::{Site, failed, succeeded};

const RUN: &[&str] = &["run", "work/main.argot"];

#[test]
fn only_what_changed_is_compiled_and_written() {
    let site = Site::without_server();
    site.write_program(200);
    let run = |arguments, expected| site.layer_bytes_written(|| assert_eq!(site.ok("", arguments), expected));
    let small = 1..run(RUN, "200") / 50;
    assert_eq!(run(RUN, "200"), 0);
    site.write_program(200);
    assert_eq!(run(RUN, "200"), 0, "new times on the same content");
    site.write_library(3, 2);
    assert!(small.contains(&run(RUN, "201")));
    site.write_library(3, 1);
    site.write("work/other.argot", "M = Link(\"main\"); Print(0);");
    assert!(small.contains(&run(&["run", "work/other.argot"], "0")), "another entry shares the libraries");
}

#[test]
fn no_change_hides_behind_the_times_of_files() {
    let site = Site::without_server();
    let folders = ["edited", "removed", "twin"];
    for folder in folders {
        site.write(format!("{folder}/main.argot"), "L = Link(\"lib/a\"); Print(L.Value);");
        site.write(format!("{folder}/lib/a.argot"), "Value = Const(1);");
    }
    // Until files have settled, they are read at every run.
    std::thread::sleep(Duration::from_millis(3100));
    let run = |folder| site.argot("", &["run", &format!("{folder}/main.argot")]);
    folders.iter().for_each(|folder| assert_eq!(succeeded(&mut run(folder)), "1"));

    let file = site.path("edited/lib/a.argot");
    let modified = fs::metadata(&file).unwrap().modified().unwrap();
    site.write(&file, "Value = Const(2);");
    File::options().write(true).open(file).unwrap().set_modified(modified).unwrap();
    fs::remove_file(site.path("removed/lib/a.argot")).unwrap();
    site.write("twin/lib/A.argot", "Value = Const(3);");
    std::thread::sleep(Duration::from_millis(3100));

    assert_eq!(succeeded(&mut run(&"edited")), "2");
    assert!(failed(&mut run(&"removed")).contains("lib/a"));
    // A file system that ignores letter case has no twins.
    if fs::read_dir(site.path("twin/lib")).unwrap().count() == 2 {
        assert!(failed(&mut run(&"twin")).contains("differ only by letter case"));
    }
}

#[test]
fn a_damaged_cache_is_compiled_again() {
    let site = Site::without_server();
    site.write_program(2);
    site.ok("", RUN);
    site.with_each_damage(13, |damage| assert_eq!(site.argot("", RUN).output().unwrap().stdout, b"2\n", "{damage}"));
}

#[test]
fn the_cache_keeps_to_its_limit_and_keeps_the_newest() {
    let site = Site::without_server();
    let run = |n: usize| {
        site.write(format!("s{n}.argot"), format!("Print(Size(\"{}\"));", n.to_string().repeat(40_000)));
        succeeded(site.argot("", &["run", &format!("s{n}.argot")]).env("ARGOT_CACHE_MIB", "1"));
    };
    for n in 0..40 {
        assert!(site.layer_bytes_written(|| run(n)) >= 40_000);
        assert!(site.cache_files().values().map(Vec::len).sum::<usize>() <= 1 << 20);
    }
    assert_eq!(site.layer_bytes_written(|| run(38)), 0);
}

#[test]
fn the_native_listing_goes_to_standard_output_and_the_script_s_own_to_standard_error() {
    let site = Site::without_server();
    site.write(
        "sum.argot",
        "Sum To = Func(N) { T = 0; For(I = 0; I < N; I++) { T += I } T };\nPrint(Sum To(Int(Arguments()[0])));",
    );
    let show = |arguments: &[&str]| {
        let output = site.argot("", &["disasm", "--native", "sum.argot"]).args(arguments).output().unwrap();
        assert!(output.status.success());
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [listing, printed] = show(&["--eager", "--", "100"]);
    assert!(listing.contains("Sum To") && printed == "4950\n", "{listing}{printed}");
    let [listing, printed] = show(&["--", "3"]);
    assert!(listing.is_empty() && printed.starts_with("3\nNothing was compiled"), "{listing}{printed}");
}

#[test]
fn any_file_can_be_run() {
    let site = Site::without_server();
    site.write("lib.argot", "Value = Const(7);");
    let long = "x".repeat(249) + ".argot";
    let names =
        ["lib", "A.ARGOT", "a b.txt", "é.argot", ".argot", "..argot", "a\\b.argot", "a\nb.argot", "c:d.argot", &long];
    let mut names = names.map(OsStr::new).to_vec();
    if cfg!(target_os = "linux") {
        names.push(std::os::unix::ffi::OsStrExt::from_bytes(b"caf\xE9.argot"));
    }
    for name in names {
        site.write(name, "L = Link(\"LIB\"); Print(L.Value);");
        for engine in ["tree", "native"] {
            assert_eq!(succeeded(site.argot("", &["run", "--engine", engine]).arg(name)), "7", "{name:?}");
        }
        succeeded(site.argot("", &["build", "-o", "out.argotc"]).arg(name));
        assert_eq!(site.ok("", &["run", "out.argotc"]), "7", "{name:?}");
    }
}
