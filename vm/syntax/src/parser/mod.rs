//! A recursive-descent parser. This file holds its cursor, and reads statements and definitions.

mod expressions;
mod forms;
mod recovery;

pub use self::expressions::Level;
use crate::ast::{Block, Definition, DefinitionKind, Expr, ExprKind, FuncId, Function, Link, Name, Operator, Script};
use crate::lexer::{Kind, Parsed, Token, Tokens, tokenise, tokenise_draft};
use crate::limits::MAX_EXPRESSION_DEPTH;
use crate::names::Form;
use crate::{Diagnostic, ScriptPath, Span};
use recovery::Mends;

pub(crate) fn parse(text: &str) -> Parsed<Script> {
    let read = |has_classes| parse_tokens(tokenise(text)?, has_classes).map(|(script, _)| script);
    let script = read(true)?;
    if is_misread(&script) { read(false) } else { Ok(script) }
}

/// Gives the tokens back, with their landmarks.
pub(crate) fn parse_tokens(tokens: Tokens, has_classes: bool) -> Parsed<(Script, Vec<Token>)> {
    let mut parser = Parser::new(tokens, has_classes, None);
    parser.top_level().map(|()| parser.finish())
}

/// The tree of a script that may be half-written, its tokens, and what was wrong with it.
pub(crate) fn parse_draft(text: &str) -> (Script, Vec<Token>, Mends) {
    let read = |has_classes| {
        let (tokens, errors) = tokenise_draft(text);
        let mut parser = Parser::new(tokens, has_classes, Some(Mends { errors, lines: Vec::new() }));
        let stop = parser.top_level().err();
        let mut mends = parser.mends.take().unwrap_or_default();
        mends.errors.extend(stop.map(|error| *error));
        let (script, tokens) = parser.finish();
        (script, tokens, mends)
    };
    let draft = read(true);
    if is_misread(&draft.0) { read(false) } else { draft }
}

/// Where `Class` is the script's own name, `X = Class(...)` is an assignment like any other.
fn is_misread(script: &Script) -> bool {
    let Script { names, functions, definitions, links } = script;
    let defined = definitions.iter().map(|it| it.name).chain(links.iter().map(|it| it.name));
    let mut own = defined.chain(functions[0].assigned.iter().map(|(name, _)| *name));
    definitions.iter().any(|it| it.kind == DefinitionKind::Class)
        && own.any(|name| names.form(name.symbol) == Some(Form::Class))
}

struct Parser {
    tokens: Tokens,
    at: usize,
    depth: u16,
    /// Whether the cursor is inside the brackets of the statement being read.
    in_brackets: bool,
    /// Whether a call of `Class` can be a definition.
    has_classes: bool,
    functions: Vec<Function>,
    current: FuncId,
    definitions: Vec<Definition>,
    links: Vec<Link>,
    /// Only a draft has these, and only a draft is read past an error.
    mends: Option<Mends>,
}

impl Parser {
    fn new(tokens: Tokens, has_classes: bool, mends: Option<Mends>) -> Parser {
        Parser {
            tokens,
            at: 0,
            depth: 0,
            in_brackets: false,
            has_classes,
            functions: vec![Function { span: Span::START, ..Function::default() }],
            current: FuncId::MAIN,
            definitions: Vec::new(),
            links: Vec::new(),
            mends,
        }
    }

    fn finish(self) -> (Script, Vec<Token>) {
        let Parser { tokens, functions, definitions, links, .. } = self;
        (Script { names: tokens.names, functions, definitions, links }, tokens.list)
    }

    fn top_level(&mut self) -> Parsed<()> {
        let mut body = Vec::new();
        while self.peek() != Kind::End {
            let start = self.at;
            if self.accept(b';') {
                continue;
            }
            let read = match self.definition_ahead() {
                Some(form) => self.definition(form),
                None => self.statement().map(|statement| body.push(statement)),
            };
            self.after_statement(read, start, &mut body)?;
        }
        self.functions[0].body = body;
        Ok(())
    }

    /// The form after `Name =`, if the whole statement has the shape of a definition.
    fn definition_ahead(&self) -> Option<Form> {
        if !matches!(self.peek(), Kind::Name(_)) || self.token(self.at + 1).kind != Kind::Assign(None) {
            return None;
        }
        let form = self.form_at(self.at + 2)?;
        let after = self.after_brackets(self.at + 3, b'(')?;
        let after = match form {
            Form::Func => self.after_brackets(after, b'{')?,
            Form::Const | Form::Link | Form::Type => after,
            Form::Class if self.has_classes => after,
            _ => return None,
        };
        let continues = match self.token(after).kind {
            Kind::Operator(_) | Kind::And | Kind::Or | Kind::Mark(b'(' | b'[' | b'.' | b'?') => true,
            kind => matches!(kind, Kind::Assign(_) | Kind::Step(_)),
        };
        (!continues || self.breaks_statement(after)).then_some(form)
    }

    fn definition(&mut self, form: Form) -> Parsed<()> {
        let name = self.name("a name")?;
        if self
            .tokens
            .names
            .form(name.symbol)
            .is_some_and(|form| !matches!(form, Form::Type | Form::Class | Form::Scenario))
        {
            let message = format!("`{}` is a form, so it cannot name a definition", self.spelling(name));
            self.recover(name.span.error(message).with_help("choose another name"))?;
        }
        self.advance();
        self.tokens.list[self.at].landmarks.is_form = true;
        let (kind, function) = match form {
            Form::Link => return self.link(name),
            Form::Func => (DefinitionKind::Func, self.function()?),
            Form::Type => (DefinitionKind::Type, self.constant(Self::expression)?),
            Form::Class => (DefinitionKind::Class, self.constant(Self::expression)?),
            _ => {
                self.advance();
                (DefinitionKind::Const, self.constant(Self::parenthesised)?)
            }
        };
        self.functions[function.0 as usize].name = Some(name.symbol);
        self.definitions.push(Definition { name, kind, function });
        Ok(())
    }

    fn constant(&mut self, value: fn(&mut Self) -> Parsed<Expr>) -> Parsed<FuncId> {
        self.in_new_function(|parser| {
            let body = vec![value(parser)?];
            let function = parser.current_function();
            (function.body, function.is_constant) = (body, true);
            Ok(())
        })
    }

    fn link(&mut self, name: Name) -> Parsed<()> {
        self.at += 2;
        let (open, span) = (self.at - 1, self.span());
        let path = self.link_path().or_else(|error| {
            self.leave_brackets(error, open).map(|()| ScriptPath::parse("?").expect("the stand-in is a path"))
        })?;
        self.links.push(Link { name, path, span, uses: Vec::new() });
        Ok(())
    }

    fn link_path(&mut self) -> Parsed<ScriptPath> {
        let Token { kind, span, .. } = self.advance();
        let (Kind::String(index), Kind::Mark(b',' | b')')) = (kind, self.peek()) else {
            let error = span.error("the path of a `Link` must be one string literal");
            return Err(error.with_help("write `Name = Link(\"lib/curves\");`").into());
        };
        let path =
            ScriptPath::parse(&self.tokens.strings[index as usize]).map_err(|why| span.error(why.to_string()))?;
        self.accept(b',');
        self.expect(b')')?;
        Ok(path)
    }

    fn statement(&mut self) -> Parsed<Expr> {
        match self.form_ahead() {
            Some(form @ (Form::If | Form::While | Form::For | Form::ForEach | Form::Try)) => self.form(form),
            _ => self.expression(),
        }
    }

    /// Ends the statement that started at the token `start`.
    #[inline(always)]
    fn after_statement(&mut self, read: Parsed<()>, start: usize, statements: &mut Block) -> Parsed<()> {
        match read.and_then(|()| self.end_statement()) {
            Ok(()) if self.at > start => Ok(()),
            read => self.mend_statement(read, start, statements),
        }
    }

    fn end_statement(&mut self) -> Parsed<()> {
        let previous = &mut self.tokens.list[self.at - 1];
        previous.landmarks.ends_statement = true;
        if previous.kind == Kind::Mark(b'}') || matches!(self.peek(), Kind::End | Kind::Mark(b'}')) || self.accept(b';')
        {
            return Ok(());
        }
        let opener = self.tokens.list[..self.at].iter().rposition(|token| token.partner == Some(self.at as u32 - 1));
        let help = match (self.form_at(self.at - 1), opener.and_then(|opener| self.form_at(opener.checked_sub(1)?))) {
            (Some(Form::Return), _) => "write `Return(x)`",
            (Some(Form::Else | Form::Try), _) | (_, Some(Form::If | Form::While | Form::ForEach | Form::Func)) => {
                "a block needs its braces: `{ ... }`"
            }
            (_, Some(Form::ElseIf | Form::Catch)) => "this must directly follow the block of its `If` or `Try`",
            _ => "end the statement before it with `;`",
        };
        Err(self.unexpected("`;`").with_help(help).into())
    }

    fn block(&mut self) -> Parsed<Block> {
        let open = self.span();
        if !self.accept(b'{') {
            self.recover(self.unexpected("`{`").with_help("a block needs its braces: `{ ... }`"))?;
            return Ok(Vec::new());
        }
        self.tokens.list[self.at - 1].landmarks.opens_block = true;
        let outer = std::mem::replace(&mut self.in_brackets, false);
        let mut statements = Vec::new();
        while !self.accept(b'}') {
            if self.peek() == Kind::End {
                return Err(open.error("this `{` is never closed").with_help("end the block with `}`").into());
            } else if !self.accept(b';') {
                let start = self.at;
                let read = self.statement().map(|statement| statements.push(statement));
                self.after_statement(read, start, &mut statements)?;
            }
        }
        self.in_brackets = outer;
        Ok(statements)
    }

    fn in_new_function(&mut self, read: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<FuncId> {
        let id = FuncId(self.functions.len() as u32);
        self.functions.push(Function { span: self.span(), ..Function::default() });
        let outer = std::mem::replace(&mut self.current, id);
        let read = read(self);
        self.current_function().end = self.token(self.at - 1).span;
        self.current = outer;
        read.map(|()| id)
    }

    fn current_function(&mut self) -> &mut Function {
        &mut self.functions[self.current.0 as usize]
    }

    /// Makes a node, and works out what it inherits from those inside it.
    fn node(&self, kind: ExprKind, span: Span) -> Parsed<Expr> {
        let mut depth = 0;
        let mut writes = match &kind {
            ExprKind::Assign(..) | ExprKind::Step(..) | ExprKind::ForEach(_) | ExprKind::Try(_) => true,
            ExprKind::Call(_, arguments) | ExprKind::Method(_, arguments) => {
                arguments.iter().any(|it| it.place().is_some())
            }
            ExprKind::Func(id) => {
                let function = &self.functions[id.0 as usize];
                let defaults = function.parameters.iter().flat_map(|parameter| &parameter.default);
                depth = function.body.iter().chain(defaults).map(|inner| inner.depth).max().unwrap_or(0);
                false
            }
            _ => false,
        };
        kind.for_each_child(&mut |child| (depth, writes) = (depth.max(child.depth), writes | child.writes));
        if depth >= MAX_EXPRESSION_DEPTH {
            return Err(too_deep(span));
        }
        Ok(Expr { kind, span, writes, depth: depth + 1 })
    }

    /// Runs `read` one level of recursion further down.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_EXPRESSION_DEPTH {
            return Err(too_deep(self.span()));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads `open`, what `read` reads, and `close`.
    fn bracketed<T>(&mut self, [open, close]: [u8; 2], read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let start = self.at;
        self.expect(open)?;
        let outer = std::mem::replace(&mut self.in_brackets, true);
        let inside = read(self)?;
        self.in_brackets = outer;
        self.expect(close).or_else(|error| self.leave_brackets(error, start))?;
        Ok(inside)
    }

    /// Reads items between brackets, separated by commas.
    fn list<T>(&mut self, brackets: [u8; 2], mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.bracketed(brackets, |parser| {
            let (mut items, close) = (Vec::new(), Kind::Mark(brackets[1]));
            while parser.peek() != close {
                let start = parser.at;
                match item(parser) {
                    Ok(item) => items.push(item),
                    Err(error) => _ = parser.give_up(error, start)?,
                }
                if !parser.accept(b',') && parser.peek() != close {
                    parser.recover(parser.unexpected(&format!("`,` or `{}`", brackets[1] as char)))?;
                    if parser.at == start {
                        parser.skip();
                    }
                }
            }
            Ok(items)
        })
    }

    fn token(&self, index: usize) -> &Token {
        &self.tokens.list[index.min(self.tokens.list.len() - 1)]
    }

    fn peek(&self) -> Kind {
        self.token(self.at).kind
    }

    fn span(&self) -> Span {
        self.token(self.at).span
    }

    fn advance(&mut self) -> Token {
        self.at += 1;
        *self.token(self.at - 1)
    }

    fn accept(&mut self, mark: u8) -> bool {
        let found = matches!(self.peek(), Kind::Mark(next) if next == mark);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, mark: u8) -> Parsed<()> {
        if self.accept(mark) { Ok(()) } else { Err(self.unexpected(&format!("`{}`", mark as char)).into()) }
    }

    fn name(&mut self, wanted: &str) -> Parsed<Name> {
        match self.peek() {
            Kind::Name(symbol) => Ok(Name { symbol, span: self.advance().span }),
            _ => Err(self.unexpected(wanted).into()),
        }
    }

    fn spelling(&self, name: Name) -> &str {
        self.tokens.names.spelling(name.symbol)
    }

    fn form_at(&self, index: usize) -> Option<Form> {
        if let Kind::Name(symbol) = self.token(index).kind { self.tokens.names.form(symbol) } else { None }
    }

    /// The index after the brackets that `open` begins at `index`.
    fn after_brackets(&self, index: usize, open: u8) -> Option<usize> {
        let token = self.token(index);
        token.partner.filter(|_| token.kind == Kind::Mark(open)).map(|close| close as usize + 1)
    }

    /// Whether the token at `index` starts a new statement, although it could continue the one before.
    fn breaks_statement(&self, index: usize) -> bool {
        let (previous, token) = (self.token(index - 1), self.token(index));
        !self.in_brackets
            && matches!(previous.kind, Kind::Mark(b'}'))
            && token.span.line > previous.span.line
            && matches!(token.kind, Kind::Mark(b'(' | b'[') | Kind::Operator(Operator::Subtract))
    }

    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let found = match self.peek() {
            Kind::Name(symbol) => format!("`{}`", self.tokens.names.spelling(symbol)),
            Kind::Int(_) | Kind::Float(_) => "a number".to_owned(),
            Kind::String(_) | Kind::Piece { is_first: true, .. } => "a string".to_owned(),
            Kind::Piece { .. } => "the end of a `{...}` in a string".to_owned(),
            Kind::Operator(operator) => format!("`{}`", operator.text()),
            Kind::Assign(operator) => format!("`{}=`", operator.map_or("", Operator::text)),
            Kind::Step(operator) => format!("`{0}{0}`", operator.text()),
            Kind::And => "`&&`".to_owned(),
            Kind::Or => "`||`".to_owned(),
            Kind::Mark(mark) => format!("`{}`", mark as char),
            Kind::End => {
                let last = self.token(self.tokens.list.len().saturating_sub(2)).span;
                return last.error(format!("expected {wanted} after this, but the script ends"));
            }
        };
        self.span().error(format!("expected {wanted}, but found {found}"))
    }
}

fn too_deep(span: Span) -> Box<Diagnostic> {
    let error = span.error(format!("this expression nests more than {MAX_EXPRESSION_DEPTH} deep"));
    error.with_help("move a part of it into a variable").into()
}
