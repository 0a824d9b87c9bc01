//! What Argot keeps on disk is its owner's alone, and what others could have changed is not believed.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::screen::Screen;
use crate::site::{ARGOT, Site, failed, succeeded};

/// In order, with the folder itself. Links are not followed.
pub fn everything_under(folder: &Path) -> Vec<PathBuf> {
    let inner = fs::read_dir(folder).into_iter().flatten().filter(|_| !folder.is_symlink());
    let mut paths = Vec::from_iter(inner.flat_map(|entry| everything_under(&entry.unwrap().path())));
    paths.push(folder.to_owned());
    paths.sort();
    paths
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn without_umask(site: &Site, user: &str, arguments: &[&str]) -> Command {
    let mut shell = site.command("sh", user);
    shell.args(["-c", "umask 0; exec \"$0\" \"$@\"", ARGOT]).args(arguments);
    shell
}

#[test]
fn nothing_is_open_to_others_under_any_umask_or_in_a_folder_that_was() {
    let folders = ["data", "cache", "cache/images-1", "home/.config/argot", "home/.local/state/argot", "work/.argot"];
    for were_open in [false, true] {
        let mut site = Site::without_server();
        for folder in folders.iter().filter(|_| were_open) {
            fs::create_dir_all(site.path(folder)).unwrap();
            set_mode(&site.path(folder), 0o777);
        }
        let mut server =
            Screen::start(without_umask(&site, "", &["serve", "--data", "data", "--listen", "127.0.0.1:0"]));
        server.until("Listening on ");
        site.address = server.until("\n").trim().to_owned();
        site.add_users();
        let run = |arguments: &[&str]| succeeded(&mut without_umask(&site, "alice", arguments));
        site.write("work/lib/main.argot", "1;");
        run(&["push", "work"]);
        site.promote();
        site.write("work/lib/main.argot", "2;");
        for command in ["revert -C work lib/main", "login", "run prod:lib/main", "run work/lib/main.argot", "revision"]
        {
            run(&Vec::from_iter(command.split(' ')));
        }
        argot_client::Cache::new(site.path("cache"))
            .show_source(&argot_client::parse_path("a/b").unwrap(), "1;")
            .unwrap();
        let mut repl = Screen::start(without_umask(&site, "", &["repl"]));
        repl.until("> ");
        repl.press("6 * 7\r");
        repl.until("42");
        server.press("\x03");
        assert!(server.finish().0.success());

        let paths = Vec::from_iter(folders.iter().flat_map(|folder| everything_under(&site.path(folder))));
        for kind in ["index/db", ".pack", "prod.git/HEAD", "/head-", "sources/", "login.json", ".history", "saved/"] {
            assert!(paths.iter().any(|path| path.to_string_lossy().contains(kind)), "there is no {kind}");
        }
        let is_open = |path: &&PathBuf| path.metadata().unwrap().permissions().mode() & 0o077 != 0;
        assert_eq!(Vec::from_iter(paths.iter().filter(is_open)), [""; 0].map(Path::new));
    }
}

#[test]
fn a_cache_or_a_login_that_others_could_have_changed_is_not_believed() {
    let site = Site::start();
    site.write("work/main.argot", "Print(1);");
    site.promote();
    let (images, moved) = (site.path("cache/images-1"), site.path("moved"));
    let files = || site.cache_files().into_keys();
    let mut exposures: Vec<Box<dyn Fn()>> = vec![
        Box::new(|| set_mode(&images, 0o770)),
        Box::new(|| files().for_each(|file| set_mode(&file, 0o602))),
        Box::new(|| fs::rename(&images, &moved).and_then(|()| symlink(&moved, &images)).unwrap()),
    ];
    // Nobody else can give a file away.
    if rustix::process::geteuid().is_root() {
        exposures.push(Box::new(|| chown(&images, Some(1), None).unwrap()));
        exposures.push(Box::new(|| files().for_each(|file| chown(file, Some(1), None).unwrap())));
    }
    for expose in exposures {
        site.ok("grid", &["run", "prod:main"]);
        site.ok("grid", &["run", "--offline", "prod:main"]);
        expose();
        assert!(failed(&mut site.argot("grid", &["run", "--offline", "prod:main"])).contains("no sound copy"));
        assert_eq!(site.ok("grid", &["run", "prod:main"]), "1");
        fs::remove_dir_all(site.path("cache")).unwrap();
    }
    site.ok("alice", &["login"]);
    set_mode(&site.path("home/.config/argot/login.json"), 0o660);
    assert!(failed(&mut site.argot("", &["ls"])).contains("other users can write it"));
    site.ok("alice", &["login"]);
    site.ok("", &["ls"]);
}

#[test]
fn a_folder_that_all_users_share_stays_open_to_them() {
    let site = Site::without_server();
    site.write("tmp/main.argot", "1;");
    set_mode(&site.path("tmp"), 0o1777);
    let serve = ["serve", "--data", "tmp", "--listen", "127.0.0.1:0"];
    assert!(failed(&mut site.argot("", &serve)).contains("name a new folder inside it"));
    succeeded(site.argot("", &["run", "tmp/main.argot"]).env("ARGOT_CACHE", "tmp"));
    assert_eq!(site.path("tmp").metadata().unwrap().permissions().mode() & 0o7777, 0o1777);
}
