//! Upgrades: of the stored format, and of the compiler.

mod check;
mod compiler;
pub mod next;
mod stores;

use serde_json::Value;

use crate::site::Site;

impl Site {
    /// What the audit log says of upgrades, oldest first.
    pub fn upgrades(&self) -> Vec<String> {
        let entries: Vec<Value> = serde_json::from_str(&self.ok("admin", &["audit", "log", "--json"])).unwrap();
        let upgrades = entries.iter().rev().filter(|entry| entry["kind"] == "upgraded");
        upgrades.map(|entry| entry["sentence"].as_str().unwrap().to_owned()).collect()
    }

    /// A prod of which the next release breaks all but `main` and `lib/sound`, each in its own way.
    fn with_fragile_prod() -> Site {
        let site = Site::start();
        for (path, source) in [
            ("main", "Sound = Link(\"lib/sound\");\nPrint(Sound.Value());"),
            ("lib/sound", "Value = Func() { 1 };\nSpare = Const(0);\nTest Value = Func() { Value() == 1 };"),
            ("lib/past", "Sound = Link(\"lib/sound\");\nPast = Func(C) { Object History(C, String(Sound.Value())) };"),
            ("lib/older", "Past = Link(\"lib/past\");\nOlder = Func(C) { [Past.Past(C), Object History(C, \"\")] };"),
            ("report", "Past = Link(\"lib/past\");\nKeep = Func() { Past.Past };\nPrint(\"report\");"),
            ("smooth", "Math = Link(\"std/math\");\nPrint(Math.Monotone Cubic([0.0, 1.0], [1.0, 1.0])(0.5));"),
            (
                "line",
                "Math = Link(\"std/math\");\nTest Middle = Func() { Math.Interpolate([0, 2], [0, 2], 1) == 1.0 };",
            ),
        ] {
            site.write(format!("work/{path}.argot"), source);
        }
        site.promote();
        site
    }
}
