//! A thread's copies of the caller's Types and objects, each made when it is first met.
//!
//! A copy of an object takes the caller's fields at its first read. Its methods are then computed and remembered in the
//! thread's own graph, where the callback's scenarios happen too.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

use super::crew::{Order, Report};
use super::give_up;
use super::questions::{Question, template};
use super::worker::Line;
use crate::graph::{Class, Object};
use crate::limits::MAX_OBJECTS_ASKED;
use crate::runtime::{Outcome, Runtime, Type};
use crate::value::{Items, Value};

pub struct Mirror {
    pub line: Line,
    types: Copies<u64, &'static Type>,
    objects: Copies<u32, Object>,
    /// The fields that came before they were needed, by the caller's number of their object.
    early_fields: RefCell<HashMap<u32, Value>>,
}

/// Each of the caller's identities with its copy, and each copy's identity with the caller's.
type Copies<Identity, T> = RefCell<(HashMap<Identity, T>, HashMap<Identity, Identity>)>;

impl Mirror {
    pub fn new(line: Line) -> Mirror {
        Mirror { line, types: RefCell::default(), objects: RefCell::default(), early_fields: RefCell::default() }
    }

    /// No failure can be caught, since the caller would not have met it.
    pub fn ask(&self, runtime: &Runtime, question: Question) -> Outcome {
        self.line.report(Report::Ask(question))?;
        let Ok(Order::Answer(answer)) = self.line.orders.recv() else { return Err(give_up()) };
        answer.open(runtime).map_err(|_| give_up())
    }

    /// A Type that the callback made cannot leave its thread.
    pub fn original_type(&self, copy: &Type) -> Outcome<u64> {
        self.types.borrow().1.get(&copy.identity).copied().ok_or_else(give_up)
    }

    pub fn original_object(&self, copy: Object) -> Outcome<u32> {
        self.objects.borrow().1.get(&copy.number()).copied().ok_or_else(give_up)
    }

    pub fn type_copy(&self, runtime: &Runtime, original: u64) -> Outcome<&'static Type> {
        let known = || self.types.borrow().0.get(&original).copied();
        if let Some(copy) = known() {
            return Ok(copy);
        }
        let outline = self.ask(runtime, Question::Type(original))?;
        // The methods of a default's Type may have led back here.
        known().map_or_else(|| self.make_type(runtime, original, &outline), Ok)
    }

    pub fn object_copy(&self, of: &'static Type, original: u32, name: &str) -> Outcome<Object> {
        let (copies, originals) = &mut *self.objects.borrow_mut();
        if let Some(copy) = copies.get(&original) {
            return Ok(*copy);
        }
        let load = |runtime: &Runtime, copy| runtime.parallel.mirror.get().ok_or_else(give_up)?.fields(runtime, copy);
        let copy = Object::lazy(of, name, Rc::new(load), 0)?;
        copies.insert(original, copy);
        originals.insert(copy.number(), original);
        Ok(copy)
    }

    fn make_type(&self, runtime: &Runtime, original: u64, outline: &Value) -> Outcome<&'static Type> {
        let Some(Items::Mixed([name, is_class, members])) = outline.as_items() else { return Err(give_up()) };
        let create = if is_class.as_bool() == Some(true) { Class::create } else { Type::create };
        let copy = create(runtime, name.as_str().unwrap_or_default(), members.as_record().ok_or_else(give_up)?)?;
        self.types.borrow_mut().0.insert(original, copy);
        self.types.borrow_mut().1.insert(copy.identity, original);
        for pair in self.ask(runtime, Question::Methods(original))?.as_items().ok_or_else(give_up)?.iter() {
            let Some(Items::Mixed([name, method])) = pair.as_items() else { return Err(give_up()) };
            copy.define(runtime, runtime.shapes.name(name.as_str().unwrap_or_default())?, method.clone())?;
        }
        Ok(copy)
    }

    fn fields(&self, runtime: &Runtime, copy: Object) -> Outcome {
        let original = self.original_object(copy)?;
        if !self.early_fields.borrow().contains_key(&original) {
            let numbers = self.wanted_with(runtime, copy);
            let answers = self.ask(runtime, Question::Fields(numbers.clone()))?;
            let answers = numbers.into_iter().zip(answers.as_items().ok_or_else(give_up)?.iter());
            self.early_fields.borrow_mut().extend(answers.filter(|(_, fields)| fields.tag().is_array()));
        }
        let fields = self.early_fields.borrow_mut().remove(&original).ok_or_else(give_up)?;
        Value::record(template(copy.of()).shape(), fields.as_items().ok_or_else(give_up)?.iter())
    }

    /// An object, and those that came just after it. They are likely to be read next, and a question is slow.
    fn wanted_with(&self, runtime: &Runtime, copy: Object) -> Vec<u32> {
        let ((_, originals), early) = (&*self.objects.borrow(), self.early_fields.borrow());
        let run =
            (copy.number()..).take(MAX_OBJECTS_ASKED).map_while(|number| Some((number, *originals.get(&number)?)));
        let is_missing = |(number, original): &(u32, u32)| {
            *number == copy.number()
                || !(early.contains_key(original) || Object::numbered(runtime, *number).is_loaded())
        };
        run.filter(is_missing).map(|(_, original)| original).collect()
    }
}
