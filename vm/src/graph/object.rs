//! Objects: their handles, and the nodes of their fields and of the calls of their methods.
//!
//! A handle is a record with no fields and two hidden Ints: the object's number, and the place of its slots in the
//! table of members. An object lives as long as its VM.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use argot_syntax::names::nearest;

use super::calls::Call;
use super::evaluate::read;
use super::nodes::{NodeId, Subject, next_index};
use super::same::{all_same, same};
use super::{Class, Member, State};
use crate::operations::fields::{self, Field};
use crate::runtime::{Fault, Kind, Outcome, Runtime, Type};
use crate::value::Value;
use crate::value::shape::Name;

/// The slots of a handle.
pub const NUMBER_SLOT: usize = 0;
pub const MEMBERS_SLOT: usize = 1;

#[derive(Clone, Copy)]
pub struct Object {
    of: &'static Type,
    class: &'static Class,
    number: u32,
    members: u32,
}

/// Gives the fields of an object as a Structure, when they are first needed.
pub type Loader = Rc<dyn Fn(&Runtime, Object) -> Outcome>;

/// Something outside the graph that methods can depend on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source(pub(super) NodeId);

#[derive(Default)]
pub struct Objects {
    rows: Vec<Row>,
    /// The fields of an object that has yet to load have no nodes.
    pub members: Vec<NodeId>,
}

struct Row {
    handle: Value,
    name: Value,
    loader: Option<Loader>,
    world: u32,
}

impl Value {
    #[inline]
    pub fn as_object(&self) -> Option<Object> {
        let record = self.as_record()?;
        let of = record.shape().instance_of()?;
        let (class, [number, members]) = (of.class()?, record.slots()) else { return None };
        Some(Object { of, class, number: number.bits() as u32, members: members.bits() as u32 })
    }
}

impl Object {
    /// `New`. What is given is a Structure of fields.
    pub fn new(of: &'static Type, name: &str, given: Option<&Value>) -> Outcome<Object> {
        let Class { template, runtime, .. } = class_of(of)?;
        let values = template.construct(runtime, given.map_or(&[], std::slice::from_ref), 0)?;
        let object = Object::add(of, name, None, runtime.graph.world())?;
        object.fill(&values).map(|()| object)
    }

    /// An object whose fields are loaded when one is first read or set.
    pub fn lazy(of: &'static Type, name: &str, loader: Loader, world: u32) -> Outcome<Object> {
        Object::add(of, name, Some(loader), world)
    }

    pub fn numbered(runtime: &Runtime, number: u32) -> Object {
        runtime.graph.state.borrow().objects.rows[number as usize].handle.as_object().expect("it is a handle")
    }

    /// Whether it has fields, and they are at hand.
    pub fn is_loaded(self) -> bool {
        self.class.fields.first().is_some_and(|first| self.slot_node(first) != NodeId::NONE)
    }

    pub fn of(self) -> &'static Type {
        self.of
    }

    pub fn number(self) -> u32 {
        self.number
    }

    pub fn name(self) -> Value {
        self.runtime().graph.state.borrow().objects.name(self.number).clone()
    }

    pub fn handle(self) -> Value {
        self.runtime().graph.state.borrow().objects.handle(self.number)
    }

    /// `X.Name`. Every read of a field comes through here, but for those that machine code finds up to date.
    #[inline]
    pub fn read(self, field: &Member) -> Outcome {
        self.runtime().graph.check_outside_constant("read an object")?;
        read(self.runtime(), self.field_node(field)?)
    }

    /// Reads all the fields.
    pub fn fields(self) -> Outcome<Vec<(&'static Name, Value)>> {
        self.class.fields.iter().map(|field| Ok((field.name, self.read(field)?))).collect()
    }

    /// The fields that are loaded, and the results of calls without arguments that are up to date. It reads nothing.
    pub fn known(self) -> Vec<(String, Value)> {
        let State { nodes, objects, .. } = &*self.runtime().graph.state.borrow();
        let ids = objects.members[self.members as usize..][..self.class.slots as usize].iter();
        let known =
            ids.filter(|id| **id != NodeId::NONE && nodes.is_current(**id) && nodes[**id].memo.failure.is_none());
        let label = |member: &Member| member.name.as_str().to_owned() + member.body.map_or("", |_| "()");
        known.filter_map(|id| Some((label(nodes[*id].subject.member?), nodes[*id].memo.value.clone()))).collect()
    }

    pub fn field(self, field: Field<'_>) -> Outcome<&'static Member> {
        field.key().and_then(|key| self.class.field(key)).ok_or_else(|| self.missing(field, "field"))
    }

    /// The field that a String names, or else the method.
    pub(super) fn member(self, name: &str) -> Outcome<&'static Member> {
        if let Some(slot) = self.class.template.shape().slot_spelled(name) {
            return Ok(self.class.fields[slot]);
        }
        Field::with_text(self.runtime(), name, |field| {
            let found = field.key().and_then(|key| self.class.field(key).or_else(|| self.class.method(key)));
            found.ok_or_else(|| self.missing(field, "field or method"))
        })
    }

    /// `Set`, which lasts until the innermost open scenario ends.
    pub fn set(self, name: &str, value: Value) -> Outcome<()> {
        self.runtime().graph.check_outside_constant("change an object")?;
        let member = self.member(name)?;
        if member.body.is_some() {
            let problem = format!("`{}` is computed, so it cannot be set", member.name.as_str());
            return Err(Fault::new(Kind::Field, format!("{problem}; a `Scenario` can override it")));
        }
        assign(self.runtime(), self.field_node(member)?, value);
        Ok(())
    }

    /// See [`Graph::world`](super::Graph::world).
    pub fn world(self) -> u32 {
        self.runtime().graph.state.borrow().objects.world(self.number)
    }

    pub fn set_loader(self, loader: Loader) {
        self.runtime().graph.state.borrow_mut().objects.rows[self.number as usize].loader = Some(loader);
    }

    /// Whether its fields differ from what its loader gives.
    pub fn has_unsaved_sets(self) -> bool {
        let Some(Ok(Some(loaded))) = self.is_loaded().then(|| self.load()) else { return false };
        let present = self.fields().unwrap_or_default().into_iter().map(|(_, value)| value).collect::<Vec<_>>();
        !all_same(self.runtime(), &present, loaded.as_record().map_or(&[][..], |it| it.slots())).unwrap_or(false)
    }

    /// Asks the loader again, if it has been asked, and sets the fields that differ.
    pub fn reload(self) -> Outcome<()> {
        if self.is_loaded()
            && let Some(values) = self.load()?
        {
            for (field, value) in self.class.fields.iter().zip(values.as_record().map_or(&[][..], |it| it.slots())) {
                assign(self.runtime(), self.slot_node(field), value.clone());
            }
        }
        Ok(())
    }

    /// The node of a field, or of a method with some arguments.
    pub(super) fn node(self, member: &'static Member, arguments: &[Value]) -> Outcome<NodeId> {
        match member.body {
            Some(_) => self.call_node(member, arguments),
            None if arguments.is_empty() => self.field_node(member),
            None => {
                Err(Fault::new(Kind::Arity, format!("`{}` is a field, so it takes no arguments", member.name.as_str())))
            }
        }
    }

    fn runtime(self) -> &'static Runtime {
        self.class.runtime
    }

    fn add(of: &'static Type, name: &str, loader: Option<Loader>, world: u32) -> Outcome<Object> {
        let class = class_of(of)?;
        let state = &mut *class.runtime.graph.state.borrow_mut();
        state.start();
        let Objects { rows, members, .. } = &mut state.objects;
        let (number, first) = (next_index(rows, 1)?, next_index(members, class.slots as usize)?);
        let handle = Value::record(of.shape(), [number, first].map(|it| Value::int(it.into())))?;
        rows.push(Row { handle, name: Value::string(name)?, loader, world });
        members.resize((first + class.slots) as usize, NodeId::NONE);
        class.runtime.graph.settle(class.runtime, state);
        Ok(Object { of, class, number, members: first })
    }

    /// Makes the nodes of the fields from an instance of the template. They owe nothing to any scenario.
    fn fill(self, values: &Value) -> Outcome<()> {
        let graph = &self.runtime().graph;
        let state = &mut *graph.state.borrow_mut();
        let mut fields = self.class.fields.iter().zip(values.as_record().map_or(&[][..], |it| it.slots())).zip(0..);
        let filled = fields.try_for_each(|((field, value), slot)| {
            let id = state.nodes.add(Subject { member: Some(field), object: self.number, ..Subject::default() })?;
            state.nodes.give(id, 0, value.clone());
            state.objects.members[self.members as usize + slot] = id;
            Ok(())
        });
        graph.settle(self.runtime(), state);
        filled
    }

    /// What the loader gives, as an instance of the template.
    fn load(self) -> Outcome<Option<Value>> {
        let (runtime, template) = (self.runtime(), self.class.template);
        let Some(loader) = runtime.graph.state.borrow().objects.rows[self.number as usize].loader.clone() else {
            return Ok(None);
        };
        let stored = loader(runtime, self).inspect_err(|_| runtime.graph.state.borrow_mut().evaluation.doubt())?;
        let find = |name: &Name| fields::find(stored.as_record()?, Field::named(name));
        let values = template.shape().fields.iter().zip(&template.defaults);
        Value::record(template.shape(), values.map(|(name, default)| find(name).unwrap_or(default).clone())).map(Some)
    }

    #[inline]
    fn slot_node(self, member: &Member) -> NodeId {
        let members = &self.runtime().graph.state.borrow().objects.members;
        member.slot.map_or(NodeId::NONE, |slot| members[(self.members + slot) as usize])
    }

    #[inline]
    fn field_node(self, field: &Member) -> Outcome<NodeId> {
        match self.slot_node(field) {
            NodeId::NONE => self.load_field_node(field),
            id => Ok(id),
        }
    }

    #[cold]
    fn load_field_node(self, field: &Member) -> Outcome<NodeId> {
        // Only a lack of memory leaves an object without a loader unfilled.
        self.fill(&self.load()?.ok_or_else(crate::value::heap::out_of_memory)?)?;
        Ok(self.slot_node(field))
    }

    #[inline]
    fn call_node(self, method: &'static Member, arguments: &[Value]) -> Outcome<NodeId> {
        let runtime = self.runtime();
        let state = &mut *runtime.graph.state.borrow_mut();
        let (call, slot) =
            (Call { object: self.number, method, arguments }, method.slot.filter(|_| arguments.is_empty()));
        let id = match slot.map(|slot| &mut state.objects.members[(self.members + slot) as usize]) {
            Some(id) if *id != NodeId::NONE => return Ok(*id),
            Some(id) => {
                *id = state.nodes.add(Subject { member: Some(method), object: self.number, ..Subject::default() })?;
                *id
            }
            None if let Some(id) = state.calls.cached(runtime, &state.nodes, call)? => return Ok(id),
            None => state.calls.find_or_add(runtime, &mut state.nodes, call)?,
        };
        runtime.graph.settle(runtime, state);
        Ok(id)
    }

    #[cold]
    pub fn missing(self, field: Field<'_>, what: &str) -> Fault {
        let name = field.spelling();
        let mend = match nearest(name, self.class.member_names()) {
            _ if field.key().is_some_and(|key| self.class.method(key).is_some()) => format!("; call it as `.{name}()`"),
            Some(near) => format!("; did you mean `{near}`?"),
            None => String::new(),
        };
        Fault::new(Kind::Field, format!("this {} has no {what} `{name}`{mend}", self.of.name))
    }
}

impl Member {
    /// Reads a field, or calls a remembered method. The first argument is the object.
    #[inline]
    pub fn read(&'static self, runtime: &Runtime, arguments: &[Value]) -> Outcome {
        let object = arguments[0].as_object().filter(|object| std::ptr::eq(object.class.template, self.template));
        let object = object.ok_or_else(|| Fault::wrong_type("a method needs an object of its Class", &arguments[0]))?;
        if self.body.is_none() {
            return object.read(self);
        }
        runtime.graph.check_outside_constant("read an object")?;
        read(runtime, object.call_node(self, &arguments[1..])?)
    }
}

impl Source {
    pub fn new(runtime: &Runtime) -> Outcome<Source> {
        let state = &mut *runtime.graph.state.borrow_mut();
        state.start();
        let id = state.nodes.add(Subject::default())?;
        state.nodes.give(id, 0, Value::NULL);
        runtime.graph.settle(runtime, state);
        Ok(Source(id))
    }

    /// Makes the running method depend on it.
    pub fn read(self, runtime: &Runtime) -> Outcome<()> {
        runtime.graph.check_outside_constant("read an object")?;
        read(runtime, self.0).map(drop)
    }

    /// Makes all that read it stale, until the innermost open scenario ends.
    pub fn change(self, runtime: &Runtime) {
        let nodes = &mut runtime.graph.state.borrow_mut().nodes;
        nodes.give(self.0, nodes.depth(), Value::NULL);
    }
}

impl Objects {
    pub fn handle(&self, number: u32) -> Value {
        self.rows[number as usize].handle.clone()
    }

    pub fn name(&self, number: u32) -> &Value {
        &self.rows[number as usize].name
    }

    pub fn world(&self, number: u32) -> u32 {
        self.rows[number as usize].world
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.rows) + size_of_val(&*self.members)
    }
}

impl State {
    fn start(&mut self) {
        if self.nodes.is_empty() {
            self.nodes.start();
            self.calls.start();
        }
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Object) -> bool {
        self.number == other.number
    }
}

impl Eq for Object {}

impl Hash for Object {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.number.hash(hasher);
    }
}

/// Gives a field or a result a value in the innermost scenario. A field that has that value already is left alone.
pub(super) fn assign(runtime: &Runtime, id: NodeId, value: Value) {
    let state = &mut *runtime.graph.state.borrow_mut();
    let node = &state.nodes[id];
    let is_field = node.subject.member.is_some_and(|member| member.body.is_none());
    if !(is_field && same(runtime, &node.memo.value, &value).unwrap_or(false)) {
        state.watch.iter_mut().for_each(|watch| watch.note_set(&state.nodes, id));
        state.nodes.give(id, state.nodes.depth(), value);
        runtime.graph.settle(runtime, state);
    }
}

fn class_of(of: &'static Type) -> Outcome<&'static Class> {
    of.class().ok_or_else(|| Fault::wrong_type("an object needs a Class", &Value::of_type(of)))
}
