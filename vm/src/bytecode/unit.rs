//! A unit: one compiled script, in a form that is executed where it lies.
//!
//! Both halves are [`Sections`]: one for the script, and then one for each function. Numbers are LEB128 unless they
//! are in a record, and a text is its length and its UTF-8.
//!
//! | Half | Script's section | A function's section |
//! | --- | --- | --- |
//! | `code` | the numbers of definitions and links; a record for each; the links' paths | the name; nine numbers; handlers; instructions; texts |
//! | `lines` | the links and their calls, as `interface` tells | a step of offset and line, and a column, for each place |

use argot_syntax::Span;
use argot_syntax::ast::{self, DefinitionKind, FuncId, LinkId};
use bytes::Bytes;

pub use super::sections::write_text;
use super::sections::{Reader, Sections, SectionsWriter, words};
use super::{Damage, interface, name_hash, same_name, verify};
use crate::runtime::Signature;

/// The version of the format of units, which covers the tables of opcodes and built-ins. Its last three digits count
/// the built-ins, as a new one moves those after it.
pub const BYTECODE_VERSION: u32 = 3000 + crate::builtins::ALL.len() as u32;

const NAME_SEED: u64 = 0x9E37_79B9_7F4A_7C15;
/// A step to the next place is one number, whose low bits are its step in lines. This says that the lines follow apart.
const FAR_LINE: u32 = 3;

const KINDS: [DefinitionKind; 4] =
    [DefinitionKind::Func, DefinitionKind::Const, DefinitionKind::Type, DefinitionKind::Class];

/// One compiled script. It depends on the script's text alone, and not on its path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    /// All that is needed to run.
    pub code: Bytes,
    /// What only errors and tools read.
    pub lines: Bytes,
}

/// The way into a unit's code.
#[derive(Clone, Copy)]
pub struct Directory<'a> {
    sections: Sections<'a>,
    /// The public ones, in order of hash: the hash of the name, and the function and kind. A name lies with its
    /// function, so that opening a script reads little.
    definitions: &'a [[u8; 8]],
    /// The folded paths.
    links: &'a [[u8; 4]],
    texts: Reader<'a>,
}

/// One function.
#[derive(Clone, Copy, Default)]
pub struct Code<'a> {
    pub bytes: &'a [u8],
    pub registers: u32,
    pub first_temporary: u32,
    pub sites: u32,
    pub captures: u32,
    pub signature: Signature,
    pub is_constant: bool,
    /// Disjoint and in order: the start and end of a stretch of code, and its handler.
    pub handlers: &'a [[u8; 12]],
    pub texts: &'a [u8],
}

/// The name and places of one function.
#[derive(Clone, Copy)]
pub struct Notes<'a> {
    pub name: &'a str,
    places: Reader<'a>,
}

/// Builds a unit, one function after another.
pub struct UnitWriter {
    code: SectionsWriter,
    lines: SectionsWriter,
}

impl Unit {
    /// Checks every checksum and every function now, as a VM does with each at its first use.
    pub fn verify(&self) -> Result<(), Damage> {
        let directory = Directory::read(&self.code)?;
        directory.sections.check_length()?;
        Sections::read(&self.lines)?.check_length()?;
        self.interface()?;
        directory.functions().try_for_each(|id| Notes::read(self, id).and_then(|_| verify(&directory.function(id)?)))
    }
}

impl<'a> Directory<'a> {
    pub fn read(code: &'a [u8]) -> Result<Directory<'a>, Damage> {
        let sections = Sections::read(code)?;
        let mut reader = sections.get(0)?;
        let (definitions, links) = (reader.number()?, reader.number()?);
        Ok(Directory {
            sections,
            definitions: reader.records(definitions)?,
            links: reader.records(links)?,
            texts: reader,
        })
    }

    pub fn function_count(self) -> usize {
        self.sections.count() - 1
    }

    pub fn functions(self) -> impl Iterator<Item = FuncId> {
        (0..self.function_count() as u32).map(FuncId)
    }

    pub fn link_count(self) -> usize {
        self.links.len()
    }

    pub fn link_key(self, id: LinkId) -> Result<&'a str, Damage> {
        self.texts.text_at(u32::from_le_bytes(*self.links.get(id.0 as usize).ok_or(Damage::Malformed)?))
    }

    pub fn find(self, name: &str) -> Result<Option<FuncId>, Damage> {
        let (hash, hash_of) = (name_hash(name, NAME_SEED) as u32, |record: &[u8; 8]| words::<8, 1>(*record)[0]);
        let first = self.definitions.partition_point(|record| hash_of(record) < hash);
        for record in self.definitions[first..].iter().take_while(|record| hash_of(record) == hash) {
            let (_, function) = definition(*record)?;
            // The very spelling that is sought needs no checksum. The function's is checked when it is loaded.
            let spelling = self.sections.unchecked(function.0 as usize + 1)?.text_bytes()?;
            if spelling == name.as_bytes() || same_name(self.name(function)?, name) {
                return Ok(Some(function));
            }
        }
        Ok(None)
    }

    pub fn definitions(self) -> impl Iterator<Item = Result<(&'a str, DefinitionKind, FuncId), Damage>> {
        self.definitions.iter().map(move |record| {
            let (kind, function) = definition(*record)?;
            Ok((self.name(function)?, kind, function))
        })
    }

    /// A function whose checksum is right. It has yet to be verified.
    pub fn function(self, id: FuncId) -> Result<Code<'a>, Damage> {
        let mut reader = self.sections.get(id.0 as usize + 1)?;
        reader.text_bytes()?;
        let mut next = || reader.number();
        let signature = Signature { required: next()?, parameters: next()?, in_out: next()? };
        let (registers, first_temporary, sites, captures) = (next()?, next()?, next()?, next()?);
        let (handlers, length) = (next()?, next()?);
        let (is_constant, handlers) = (handlers & 1 == 1, reader.records(handlers >> 1)?);
        let bytes = reader.bytes(length as usize)?;
        Ok(Code {
            bytes,
            registers,
            first_temporary,
            sites,
            captures,
            signature,
            is_constant,
            handlers,
            texts: reader.0,
        })
    }

    fn name(self, id: FuncId) -> Result<&'a str, Damage> {
        self.sections.get(id.0 as usize + 1)?.text()
    }
}

impl<'a> Code<'a> {
    pub fn text(&self, offset: u32) -> Result<&'a str, Damage> {
        Reader(self.texts).text_at(offset)
    }

    pub fn handler_entries(&self) -> impl Iterator<Item = [u32; 3]> {
        self.handlers.iter().map(|record| words(*record))
    }

    /// The handler for an error in the instruction that holds an offset.
    pub fn handler_at(&self, offset: usize) -> Option<u32> {
        let index = self.handlers.partition_point(|record| words::<12, 2>(*record)[1] as usize <= offset);
        let [start, _, handler] = words(*self.handlers.get(index)?);
        (start as usize <= offset).then_some(handler)
    }
}

impl<'a> Notes<'a> {
    pub fn read(unit: &'a Unit, id: FuncId) -> Result<Notes<'a>, Damage> {
        let name = Sections::read(&unit.code)?.get(id.0 as usize + 1)?.text()?;
        Ok(Notes { name, places: Sections::read(&unit.lines)?.get(id.0 as usize + 1)? })
    }

    /// The place of the instruction that holds an offset.
    pub fn span_at(self, offset: usize) -> Span {
        self.places().take_while(|(start, _)| *start as usize <= offset).last().map_or(Span::START, |(_, span)| span)
    }

    pub fn places(mut self) -> impl Iterator<Item = (u32, Span)> {
        let (mut offset, mut line) = (0u32, 0u32);
        std::iter::from_fn(move || {
            let step = self.places.number().ok()?;
            offset = offset.wrapping_add(step >> 2);
            line = line.wrapping_add(match step & FAR_LINE {
                FAR_LINE => leb128::read::signed(&mut self.places.0).ok()? as u32,
                near => near,
            });
            Some((offset, Span { line, column: self.places.number().ok()?, length: 1 }))
        })
    }
}

impl UnitWriter {
    pub fn new(script: &ast::Script) -> UnitWriter {
        let (mut code, mut lines, mut texts) = (SectionsWriter::default(), SectionsWriter::default(), Vec::new());
        let named =
            script.definitions.iter().map(|definition| (script.names.spelling(definition.name.symbol), definition));
        let mut definitions: Vec<[u32; 2]> = named
            .filter(|(name, _)| !name.starts_with('_'))
            .map(|(name, it)| [name_hash(name, NAME_SEED) as u32, it.function.0 * 4 + it.kind as u32])
            .collect();
        definitions.sort_unstable();
        code.number(definitions.len() as u32);
        code.number(script.links.len() as u32);
        code.words(definitions.into_iter().flatten());
        code.words(script.links.iter().map(|link| write_text(&mut texts, link.path.key())));
        code.bytes.extend(texts);
        code.end_section();
        interface::write(&mut lines, script);
        UnitWriter { code, lines }
    }

    /// Starts a unit with the definitions and links of another.
    pub fn like(unit: &Unit) -> Result<UnitWriter, Damage> {
        let start = |half| {
            let mut writer = SectionsWriter::default();
            writer.bytes.extend(Sections::read(half)?.get(0)?.0);
            writer.end_section();
            Ok(writer)
        };
        Ok(UnitWriter { code: start(&unit.code)?, lines: start(&unit.lines)? })
    }

    /// Adds the next function. `places` are in order of offset.
    pub fn function(&mut self, code: &Code<'_>, name: &str, places: &[(u32, Span)]) {
        let Signature { required, parameters, in_out } = code.signature;
        let handlers = (code.handlers.len() as u32) << 1 | u32::from(code.is_constant);
        let sizes =
            [code.registers, code.first_temporary, code.sites, code.captures, handlers, code.bytes.len() as u32];
        self.code.text(name);
        [required, parameters, in_out].into_iter().chain(sizes).for_each(|number| self.code.number(number));
        [code.handlers.as_flattened(), code.bytes, code.texts].iter().for_each(|part| self.code.bytes.extend(*part));
        self.code.end_section();

        let mut previous = (0, 0);
        for &(offset, span) in places {
            let lines = span.line.wrapping_sub(previous.1);
            self.lines.number((offset - previous.0) << 2 | lines.min(FAR_LINE));
            if lines >= FAR_LINE {
                let _ = leb128::write::signed(&mut self.lines.bytes, (lines as i32).into());
            }
            self.lines.number(span.column);
            previous = (offset, span.line);
        }
        self.lines.end_section();
    }

    pub fn finish(self) -> Unit {
        Unit { code: self.code.finish().into(), lines: self.lines.finish().into() }
    }
}

fn definition(record: [u8; 8]) -> Result<(DefinitionKind, FuncId), Damage> {
    let [_, function] = words(record);
    Ok((*KINDS.get(function as usize % 4).ok_or(Damage::Malformed)?, FuncId(function / 4)))
}
