//! Fills the holes of templates, and keeps what it writes in scope and within a budget of work.
//!
//! Each program draws its own subset of the kinds and templates. So some are all arithmetic and others all Maps,
//! and a feature is not forever crowded out by the rest.

use std::collections::HashMap;

use fastrand::Rng;

use crate::grammar::{HELPER_KINDS, Kind, LOOPS, RISKY, Rule, STATEMENTS, STORED_KINDS, WITNESSES};

/// The most steps that one call may cost, counting the loops around it.
const CALL_BUDGET_STEPS: u64 = 60_000;
/// The turns assumed of a walk over a collection.
const COLLECTION_TRIPS: u64 = 16;
/// Expressions grow ever less often as they near this depth.
const MAX_DEPTH: u32 = 7;
/// The chance that a block is allowed, by the number of blocks around it.
const BLOCK_PERCENT: [u32; 5] = [100, 100, 60, 30, 10];
const TRIES: usize = 12;

pub struct Writer {
    pub random: Rng,
    pub scope: Scope,
    /// The kinds of variable that this program uses.
    pub kinds: Vec<Kind>,
    pub calls: Vec<Call>,
    /// An estimate of the steps taken by what has been written.
    pub steps: u64,
    length: u64,
    names: u32,
    template_percent: u32,
    risk_percent: u32,
    allowed: HashMap<String, bool>,
}

/// What the code being written may use.
#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    pub returns: Option<Kind>,
    /// How often the code runs, and how often it may.
    pub repeats: u64,
    pub max_repeats: u64,
    pub depth: u32,
    pub blocks: usize,
    pub in_loop: bool,
    pub longest_loop: u64,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub kind: Kind,
    pub writable: bool,
}

/// A template that uses one of the program's own definitions. Without a kind it is a statement.
pub struct Call {
    pub kind: Option<Kind>,
    pub weight: u32,
    pub template: String,
    pub steps: u64,
}

/// The state of one template while its holes are filled.
#[derive(Default)]
struct Expansion<'a> {
    remembered: HashMap<&'a str, String>,
    /// New variables come into scope at the template's next block, or else after it.
    declared: Vec<Variable>,
    trips: Option<u64>,
    only_reads: bool,
}

impl Writer {
    pub fn new(seed: u64) -> Writer {
        let mut random = Rng::with_seed(seed);
        let kind_percent = [10, 25, 50, 100][random.usize(..4)];
        let basic = |kind: &Kind| matches!(kind, Kind::Int | Kind::Float | Kind::Bool);
        Writer {
            kinds: STORED_KINDS.into_iter().filter(|kind| basic(kind) || random.u32(..100) < kind_percent).collect(),
            length: [1, 2, 3, 4, 5, 8, 9, 16, 17, 35][random.usize(..10)],
            template_percent: random.u32(30..=100),
            risk_percent: [0, 0, 10, 30][random.usize(..4)],
            random,
            scope: Scope::default(),
            calls: Vec::new(),
            steps: 0,
            names: 0,
            allowed: HashMap::new(),
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    pub fn any_kind(&mut self) -> Kind {
        self.kinds[self.random.usize(..self.kinds.len())]
    }

    /// A variable with a name that the program has nowhere else, so that it can hide nothing.
    pub fn variable(&mut self, kind: Kind, writable: bool) -> Variable {
        self.names += 1;
        Variable { name: format!("{kind:?} {}", self.names), kind, writable }
    }

    pub fn expression(&mut self, kind: Kind) -> String {
        self.steps += self.scope.repeats;
        if self.random.u32(..MAX_DEPTH) > self.scope.depth {
            let call = if self.chance(25) { self.call(Some(kind)) } else { None };
            if let Some(text) = call.or_else(|| self.choose(kind.operations(), false)) {
                return text;
            }
        }
        let read = if self.chance(80) { self.place(kind, true) } else { None };
        let literal = read.or_else(|| self.choose(kind.literals(), false));
        literal.or_else(|| self.expand(kind.literals()[0].1, false)).expect("a kind's first literal needs no variable")
    }

    /// Statements, each on its own lines. Their variables stay in scope.
    pub fn statements(&mut self, count: usize) -> String {
        let mut text = String::new();
        for _ in 0..count {
            let statement = match self.random.u32(..100) {
                0..15 => self.a_loop(),
                15..30 => self.call(None),
                _ => None,
            };
            text.extend(statement.or_else(|| self.choose(STATEMENTS, false)).map(|statement| statement + "\n"));
        }
        text
    }

    pub fn a_loop(&mut self) -> Option<String> {
        self.choose(LOOPS, false)
    }

    /// Fills a template, or gives nothing if the scope lacks what it needs.
    pub fn expand(&mut self, template: &str, only_reads: bool) -> Option<String> {
        let mut expansion = Expansion { only_reads, ..Expansion::default() };
        self.scope.depth += 1;
        let text = pieces(template).try_fold(String::new(), |text, (plain, hole)| {
            let filling = match expansion.remembered.get(hole) {
                Some(filling) => filling.clone(),
                None if hole.is_empty() => String::new(),
                None => self.fill(hole, &mut expansion)?,
            };
            if hole.ends_with(|c: char| c.is_ascii_digit()) {
                expansion.remembered.insert(hole, filling.clone());
            }
            Some(text + plain + &filling)
        });
        self.scope.depth -= 1;
        if text.is_some() {
            self.scope.variables.extend(expansion.declared.into_iter().filter(|variable| variable.writable));
        }
        text
    }

    fn choose(&mut self, rules: &[Rule], only_reads: bool) -> Option<String> {
        let weights: Vec<_> = rules.iter().map(|&(weight, template)| self.weight(weight, template)).collect();
        (0..TRIES).find_map(|_| self.draw(&weights).and_then(|index| self.expand(rules[index].1, only_reads)))
    }

    fn call(&mut self, kind: Option<Kind>) -> Option<String> {
        let repeats = self.scope.repeats;
        let fits = |call: &Call| call.kind == kind && call.steps * repeats <= CALL_BUDGET_STEPS;
        let weights: Vec<_> = self.calls.iter().map(|call| if fits(call) { call.weight } else { 0 }).collect();
        let index = self.draw(&weights)?;
        self.steps += self.calls[index].steps * repeats;
        self.expand(&self.calls[index].template.clone(), false)
    }

    fn draw(&mut self, weights: &[u32]) -> Option<usize> {
        let mut ticket = self.random.choice(0..weights.iter().sum::<u32>())?;
        weights.iter().position(|&weight| ticket.checked_sub(weight).map(|rest| ticket = rest).is_none())
    }

    /// A template's weight in this program, which is 0 if the program does without it.
    fn weight(&mut self, weight: u32, template: &str) -> u32 {
        if !self.allowed.contains_key(template) {
            let mut kinds = pieces(template).filter_map(|(_, hole)| kind_named(hole_name(hole)));
            let possible = kinds.all(|kind| self.kinds.contains(&kind) || HELPER_KINDS.contains(&kind));
            let wanted = self.chance(if weight == RISKY { self.risk_percent } else { self.template_percent });
            self.allowed.insert(template.into(), possible && wanted);
        }
        match (self.allowed[template], weight) {
            (false, _) => 0,
            (true, RISKY) => 3,
            (true, _) => weight,
        }
    }

    fn fill(&mut self, hole: &str, expansion: &mut Expansion) -> Option<String> {
        let name = hole_name(hole);
        let Some(kind) = kind_named(name) else { return self.fill_special(name, expansion) };
        match &hole[..1] {
            "$" => Some(self.expression(kind)),
            "^" => self.place(kind, true),
            "@" => self.place(kind, expansion.only_reads),
            "'" => self.nested_function(kind, expansion),
            sigil => {
                let variable = self.variable(kind, sigil == "#");
                expansion.declared.push(variable.clone());
                Some(variable.name)
            }
        }
    }

    fn fill_special(&mut self, name: &str, expansion: &mut Expansion) -> Option<String> {
        match name {
            "Length" => Some(self.length.to_string()),
            "Step" => Some(format!("({})", self.random.i32(-2..=4))),
            "Late" => Some(self.random.u64(..=self.scope.longest_loop.max(4)).to_string()),
            "Trips" => {
                let most = self.scope.max_repeats / self.scope.repeats.max(1);
                let trips =
                    if self.chance(65) { self.random.u64(most / 3..=most) } else { self.random.u64(..=most.min(30)) };
                (most >= 3).then(|| expansion.trips.insert(trips).to_string())
            }
            "Jump" => match (self.random.u32(..10), self.scope.returns) {
                (0..5, _) if self.scope.in_loop => Some("Continue()".into()),
                (5..8, _) if self.scope.in_loop => Some("Break()".into()),
                (0..9, Some(kind)) => Some(format!("Return({})", self.expression(kind))),
                _ => (self.risk_percent > 0).then(|| "Throw(\"Jump\", \"thrown\")".into()),
            },
            "Block" => self.inside(expansion, 1, |writer| writer.some_statements(2)),
            "Body" => {
                let trips = expansion.trips.unwrap_or(COLLECTION_TRIPS).max(1);
                self.inside(expansion, trips, |writer| {
                    writer.scope.in_loop = true;
                    writer.scope.longest_loop = writer.scope.longest_loop.max(trips);
                    // A total of what each turn computed, since a later turn may overwrite a wrong value.
                    writer.some_statements(4) + &writer.choose(WITNESSES, false).unwrap_or_default()
                })
            }
            _ => panic!("a template has the unknown hole `{name}`"),
        }
    }

    fn some_statements(&mut self, most: usize) -> String {
        let count = self.random.usize(1..=most);
        self.statements(count)
    }

    fn place(&mut self, kind: Kind, only_reads: bool) -> Option<String> {
        let counts = |variable: &Variable| kind == Kind::Int && matches!(variable.kind, Kind::Counter | Kind::Index);
        let usable =
            |variable: &&Variable| (variable.kind == kind || counts(variable)) && (only_reads || variable.writable);
        let variables: Vec<_> = self.scope.variables.iter().filter(usable).collect();
        let name = self.random.choice(variables).map(|variable| variable.name.clone());
        // Indexes hold places in their turn, and only the depth ends that.
        let look_inside = self.scope.depth < MAX_DEPTH + 2 && (name.is_none() || self.chance(40));
        let inner = if look_inside { self.choose(kind.places(), only_reads) } else { None };
        inner.or(name)
    }

    /// Captured variables are read-only. Callbacks are not captured, or a loop could chain them without end.
    fn nested_function(&mut self, kind: Kind, expansion: &mut Expansion) -> Option<String> {
        let own_variables = expansion.declared.len();
        self.inside(expansion, 1, |writer| {
            let scope = &mut writer.scope;
            scope.depth += 1;
            let captured = scope.variables.len() - own_variables;
            scope.variables[..captured].iter_mut().for_each(|variable| variable.writable = false);
            scope.variables.retain(|variable| variable.kind != Kind::Callback);
            scope.repeats = (scope.repeats * COLLECTION_TRIPS).max(300);
            (scope.max_repeats, scope.in_loop, scope.returns) = (scope.repeats, false, Some(kind));
            let count = writer.random.usize(..4).saturating_sub(1);
            writer.statements(count) + &writer.expression(kind)
        })
    }

    /// Writes a block that runs `trips` times, if the budget allows one.
    fn inside(&mut self, expansion: &mut Expansion, trips: u64, write: impl Fn(&mut Self) -> String) -> Option<String> {
        let may_nest = self.scope.depth < MAX_DEPTH && self.chance(*BLOCK_PERCENT.get(self.scope.blocks)?);
        if !may_nest || self.scope.repeats * trips > self.scope.max_repeats {
            return None;
        }
        let outer = self.scope.clone();
        self.scope.variables.append(&mut expansion.declared);
        self.scope.repeats *= trips;
        self.scope.blocks += 1;
        // The innermost statements are the hottest, so their expressions should be no plainer than others.
        self.scope.depth -= 1;
        let text = write(self);
        self.scope = outer;
        Some(text)
    }
}

/// Cuts a template into pairs of plain text and the hole after it, which is empty at the end.
fn pieces(mut template: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (plain, rest) = template.split_at(template.find(['$', '^', '@', '#', '~', '\'']).unwrap_or(template.len()));
        // A hole's name is one capitalised word, so that a statement can follow it directly.
        let end = rest.char_indices().skip(2).find(|(_, c)| !c.is_ascii_lowercase() && !c.is_ascii_digit());
        let hole;
        (hole, template) = rest.split_at(end.map_or(rest.len(), |(at, _)| at));
        (!plain.is_empty() || !hole.is_empty()).then_some((plain, hole))
    })
}

fn hole_name(hole: &str) -> &str {
    hole.trim_matches(|c: char| !c.is_ascii_alphabetic())
}

fn kind_named(name: &str) -> Option<Kind> {
    STORED_KINDS.into_iter().chain(HELPER_KINDS).find(|kind| format!("{kind:?}") == name)
}
