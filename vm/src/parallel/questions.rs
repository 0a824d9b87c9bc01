//! What a thread asks the calling VM, and how that answers.

use argot_syntax::ast::{BuiltinId, FuncId};

use super::give_up;
use super::unpack::type_of;
use crate::builtins::Id;
use crate::graph::Object;
use crate::operations::fields::{self, Field};
use crate::runtime::{Body, Function, Outcome, Runtime, Type};
use crate::value::Value;

#[derive(Clone)]
pub enum Question {
    Constant(FunctionName),
    /// Its name, whether it is a Class, and its members with a stand-in for each method.
    Type(u64),
    /// Pairs of a name and a Func. They come apart from their Type, since they may have captured it.
    Methods(u64),
    /// For each object, an Array of its fields. Only the first is needed, so any other that is not at hand gets Null.
    Fields(Vec<u32>),
    Clock,
}

/// A function, in terms that any VM of the program understands.
#[derive(Clone)]
pub enum FunctionName {
    Builtin(BuiltinId),
    Script { key: Box<str>, id: FuncId },
}

impl Question {
    pub fn runs_code(&self, runtime: &Runtime) -> bool {
        matches!(self, Question::Constant(name) if !name.find(runtime).is_ok_and(Function::has_value))
    }

    pub fn answer(&self, runtime: &Runtime) -> Outcome {
        match self {
            Question::Constant(name) => {
                let function = name.find(runtime)?;
                function.definition_value(runtime).map_err(|fault| {
                    runtime.parallel.thrown.set(Some((function, fault)));
                    give_up()
                })
            }
            Question::Type(identity) => outline(runtime, type_of(runtime, *identity)?),
            Question::Methods(identity) => {
                let methods = template(type_of(runtime, *identity)?).methods();
                let pairs = methods.into_iter().map(|(name, method)| Value::array([name.spelling.clone(), method]));
                Value::array(pairs.collect::<Outcome<Vec<_>>>()?)
            }
            Question::Fields(numbers) => {
                let fields = |(index, number): (usize, &u32)| match Object::numbered(runtime, *number) {
                    object if index > 0 && !object.is_loaded() => Ok(Value::NULL),
                    object => Value::array(object.fields()?.into_iter().map(|(_, value)| value)),
                };
                Value::array(numbers.iter().enumerate().map(fields).collect::<Outcome<Vec<_>>>()?)
            }
            Question::Clock => super::clock(runtime),
        }
    }
}

impl FunctionName {
    pub fn of(function: &Function) -> Outcome<FunctionName> {
        match (function.body, function.script()) {
            (Body::Builtin(_), _) => Ok(FunctionName::Builtin(BuiltinId(function.id.0))),
            (_, script) => Ok(FunctionName::Script { key: script.ok_or_else(give_up)?.key.clone(), id: function.id }),
        }
    }

    pub fn find(&self, runtime: &Runtime) -> Outcome<&'static Function> {
        match self {
            FunctionName::Builtin(id) => runtime.builtin(*id).as_function().ok_or_else(give_up),
            FunctionName::Script { key, id } => runtime.script(key)?.function(*id),
        }
    }
}

/// What has the defaults and the methods' bodies.
pub fn template(of: &'static Type) -> &'static Type {
    of.class().map_or(of, |class| class.template)
}

fn outline(runtime: &Runtime, of: &'static Type) -> Outcome {
    let (plain, stand_in) = (template(of), runtime.builtin(const { Id::Abs.position() }));
    let defaults = plain.shape().fields.iter().copied().zip(plain.defaults.iter().cloned());
    // `Set Method` can give a method the name of a field.
    let methods = plain.methods().into_iter().filter(|(name, _)| plain.shape().slot_of(name.key).is_none());
    let mut members = Value::record(runtime.shapes.of_names([])?, [])?;
    for (name, value) in defaults.chain(methods.map(|(name, _)| (name, stand_in.clone()))) {
        fields::store(runtime, &mut members, Field::named(name), value)?;
    }
    Value::array([Value::string(&of.name)?, Value::bool(of.class().is_some()), members])
}
