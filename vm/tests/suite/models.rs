//! Strings, Maps and sorting against plain models. All engines share this code, so comparing them cannot test it.

use fastrand::Rng;

use crate::engines::run;

const SEEDS: u64 = 12;

#[test]
fn strings_of_every_length_are_cut_grown_compared_and_found_by_their_text() {
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let alphabet: Vec<char> = ["ab, \0", "ab, é😀"][seed as usize % 2].chars().collect();
        let (mut program, mut text) = (String::from("S = \"\";\n"), Vec::<char>::new());
        while text.len() < 90 {
            let tail: Vec<char> = (0..random.usize(..[3, 20][seed as usize / 2 % 2]))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect();
            text.extend(&tail);
            program += &format!("S += {};\n", quoted(&String::from_iter(tail)));
            let (whole, from) = (String::from_iter(&text), random.usize(..=text.len()));
            let to = random.usize(from..=text.len().min(from + 20));
            let part = String::from_iter(&text[from..to]);
            let pieces: Vec<_> = whole.split(',').map(quoted).collect();
            let cases = [
                ("S".to_owned(), quoted(&whole)),
                (format!("Slice(S, {from}, {to})"), quoted(&part)),
                ("Trim(S)".into(), quoted(whole.trim())),
                ("Upper(S)".into(), quoted(&whole.to_uppercase())),
                ("Split(S, \",\")".into(), format!("[{}]", pieces.join(", "))),
                ("Join(Split(S, \",\"), \"é-\")".into(), quoted(&whole.replace(',', "é-"))),
                ("Replace(S, \" \", \"<>\")".into(), quoted(&whole.replace(' ', "<>"))),
                ("Replace(S, \"\\0\", \"\")".into(), quoted(&whole.replace('\0', ""))),
                (format!("(S < {})", quoted(&part)), (if whole < part { "True" } else { "False" }).into()),
                ("Size(Join([S, S], \"é\"))".into(), (2 * text.len() + 1).to_string()),
                (format!("S == {}", quoted(&format!("{whole}\0"))), "False".into()),
                (
                    format!("Find(S, {})", quoted(&part)),
                    whole[..whole.find(&part).unwrap()].chars().count().to_string(),
                ),
            ];
            for (computed, wanted) in cases {
                program += &format!("Assert({computed} == {wanted} && Map([[{wanted}, True]])[{computed}]);\n");
            }
        }
        assert_holds(&program, seed);
    }
}

#[test]
fn a_map_keeps_the_order_and_first_form_of_its_keys() {
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let (mut program, mut model) = (String::from("M = Map();\n"), Vec::<((u32, u32), String, u32)>::new());
        for step in 0..400 {
            // The forms of one key are equal to each other. Half of the Maps never see a Float.
            let identity @ (kind, number) = (random.u32(..3), random.u32(..30));
            let form = if seed % 2 == 0 && random.u32(..9) == 0 { format!("{number}.0") } else { number.to_string() };
            let key = [format!("\"{}\"", "k".repeat(number as usize)), format!("[{form}, \"k\"]"), form];
            let key = &key[kind as usize];
            let position = model.iter().position(|entry| entry.0 == identity);
            program += &format!("Assert(Get(M, {key}, -1) == {});\n", position.map_or(-1, |at| i64::from(model[at].2)));
            match position {
                Some(at) if random.u32(..400) < step => {
                    program += &format!("Assert(Remove(&M, {key}) == {});\n", model.remove(at).2);
                    continue;
                }
                Some(at) => model[at].2 = step,
                None => model.push((identity, key.clone(), step)),
            }
            program += &format!("M[{key}] = {step};\n");
        }
        let entries: Vec<_> = model.iter().map(|(_, key, value)| format!("[{key}, {value}]")).collect();
        assert_holds(&format!("{program}Assert(String(M) == `Map([{}])`);", entries.join(", ")), seed);
    }
}

#[test]
fn sorting_is_stable_for_every_kind_of_key() {
    let rising: [&[&str]; 5] = [
        &["-9223372036854775807 - 1", "-1", "0", "7", "9223372036854775807"],
        &["-Infinity", "-2.5", "-5e-324", "0.0", "5e-324", "Infinity"],
        &["-1", "0.5", "9007199254740992.0", "9007199254740993"],
        &[
            r#""""#,
            r#""\0""#,
            r#""a""#,
            r#""a\0""#,
            r#""abcdefgh""#,
            r#""abcdefgha""#,
            r#""abcdefghb""#,
            r#""abcdefghbbbbbbbbbbbbbbbbbbbbbbbbbbbb""#,
            r#""abcdefghbbbbbbbbbbbbbbbbbbbbbbbbbbbbb""#,
            r#""b""#,
            r#""é""#,
        ],
        &["[]", "[1]", "[1, \"a\"]", "[1.5]", "[2, \"\"]"],
    ];
    for seed in 0..SEEDS {
        let (random, mut program) = (&mut Rng::with_seed(seed), String::new());
        for keys in rising {
            let ranks: Vec<_> = (0..random.usize(..200)).map(|_| random.usize(..keys.len())).collect();
            let mut order: Vec<_> = (0..ranks.len()).collect();
            order.sort_by_key(|index| ranks[*index]);
            program += &format!(
                "Rising = [{}]; All = Transform({ranks:?}, Func(R) {{ Rising[R] }});
                 Assert(Sort(Range(0, Size(All)), Func(I) {{ All[I] }}) == {order:?});
                 Assert(Sort(All) == Transform({order:?}, Func(I) {{ All[I] }}));\n",
                keys.join(", ")
            );
        }
        assert_holds(&program, seed);
    }
}

#[test]
fn fixed_rounds_exactly() {
    for seed in 0..SEEDS {
        let random = &mut Rng::with_seed(seed);
        let case = |_| {
            // Few bits make many exact halves.
            let number =
                (random.i64(..) >> random.u32(..64)) as f64 * 2f64.powi(random.i32(-140..8) / random.i32(1..20));
            let digits = random.usize(..23) / random.usize(1..4);
            format!("Assert(Fixed({number:?}, {digits}) == \"{number:.digits$}\");\n")
        };
        assert_holds(&(0..500).map(case).collect::<String>(), seed);
    }
}

fn quoted(text: &str) -> String {
    format!("{text:?}")
}

#[track_caller]
fn assert_holds(program: &str, seed: u64) {
    if let Some(error) = run(program).error {
        panic!("seed {seed}: {error}\n{}", program.lines().nth(error.line as usize - 1).unwrap());
    }
}
