//! The rules for expressions, which appear in template arguments and in `decltype`.

use super::parser::Parser;
use super::tree::{Node, NodeId};

/// Each operator's code and spelling.
const UNARY: [(&str, &str); 13] = [
    ("ps", "+"),
    ("ng", "-"),
    ("ad", "&"),
    ("de", "*"),
    ("co", "~"),
    ("nt", "!"),
    ("pp", "++"),
    ("mm", "--"),
    ("sz", "sizeof "),
    ("az", "alignof "),
    ("dl", "delete "),
    ("da", "delete[] "),
    ("aw", "co_await "),
];
#[rustfmt::skip]
const BINARY: [(&str, &str); 39] = [
    ("pl", "+"), ("mi", "-"), ("ml", "*"), ("dv", "/"), ("rm", "%"), ("an", "&"), ("or", "|"),
    ("eo", "^"), ("aS", "="), ("pL", "+="), ("mI", "-="), ("mL", "*="), ("dV", "/="), ("rM", "%="),
    ("aN", "&="), ("oR", "|="), ("eO", "^="), ("ls", "<<"), ("rs", ">>"), ("lS", "<<="),
    ("rS", ">>="), ("eq", "=="), ("ne", "!="), ("lt", "<"), ("gt", ">"), ("le", "<="), ("ge", ">="),
    ("ss", "<=>"), ("aa", "&&"), ("oo", "||"), ("cm", ","), ("pm", "->*"), ("pt", "->"),
    ("dt", "."), ("ds", ".*"), ("cl", "()"), ("ix", "[]"), ("nw", "new"), ("na", "new[]"),
];
const CASTS: [(&str, &str); 4] = [
    ("sc", "static_cast<"),
    ("dc", "dynamic_cast<"),
    ("cc", "const_cast<"),
    ("rc", "reinterpret_cast<"),
];
/// The integer types whose literals have a suffix. Those of other types have a cast.
const INTEGER_SUFFIXES: [(&str, &str); 6] = [
    ("int", ""),
    ("unsigned int", "u"),
    ("long", "l"),
    ("unsigned long", "ul"),
    ("long long", "ll"),
    ("unsigned long long", "ull"),
];
/// The types whose literals are the hexadecimal digits of their bits.
const FLOATS: [&str; 7] =
    ["float", "double", "long double", "__float128", "half", "_Float16", "std::bfloat16_t"];

/// The spelling of the operator with this code, and whether it has only one operand.
pub fn operator(code: &str) -> Option<(&'static str, bool)> {
    match lookup(&UNARY, code) {
        Some(spelling) => Some((spelling, true)),
        None => Some((lookup(&BINARY, code)?, false)),
    }
}

fn lookup(table: &[(&str, &'static str)], key: &str) -> Option<&'static str> {
    table.iter().find(|(known, _)| *known == key).map(|&(_, value)| value)
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Option<NodeId> {
        self.nested(|parser| match parser.rest.as_bytes() {
            [b'L', ..] => parser.literal(),
            [b'T', ..] => parser.template_parameter(),
            [b'0'..=b'9', ..] | [b'o', b'n', ..] => parser.unresolved_name(None),
            [b'f', b'p', ..] => parser.function_parameter(),
            _ => {
                let code = parser.take(2)?;
                parser.operation(code)
            }
        })
    }

    fn operand(&mut self) -> Option<NodeId> {
        let expression = self.expression()?;
        Some(self.add(Node::Operand(expression)))
    }

    fn operation(&mut self, code: &str) -> Option<NodeId> {
        let parts = match code {
            "sr" => {
                let is_path = self.peek()?.is_ascii_digit();
                let scope = if is_path { self.scopes(false)? } else { self.any_type()? };
                return self.unresolved_name(Some(scope));
            }
            "sp" => {
                let pattern = self.expression()?;
                return Some(self.add(Node::PackExpansion(pattern)));
            }
            "sZ" => {
                let pack = self.expression()?;
                return Some(self.add(Node::PackLength(pack)));
            }
            "il" | "tl" => return self.braced_list(code == "tl"),
            "gs" => vec![self.text("::"), self.expression()?],
            "st" => vec![self.text("sizeof ("), self.any_type()?, self.text(")")],
            "at" => vec![self.text("alignof ("), self.any_type()?, self.text(")")],
            "nx" => vec![self.text("noexcept("), self.expression()?, self.text(")")],
            "cv" => {
                let to = self.any_type()?;
                let from = if self.eat("_") { self.arguments()? } else { self.operand()? };
                vec![self.between("(", to, ")"), from]
            }
            "cl" => {
                let mut callee = self.expression()?;
                if let Node::Function { name, .. } = self.tree[callee] {
                    callee = name;
                }
                vec![self.add(Node::Operand(callee)), self.arguments()?]
            }
            "ix" => vec![self.operand()?, self.text("["), self.expression()?, self.text("]")],
            "qu" => vec![
                self.operand()?,
                self.text("?"),
                self.operand()?,
                self.text(" : "),
                self.operand()?,
            ],
            "di" => vec![self.text("."), self.identifier()?, self.text("="), self.operand()?],
            "ad" => vec![self.text("&"), self.addressed()?],
            "nw" | "na" => return None,
            _ => match lookup(&CASTS, code) {
                Some(cast) => vec![
                    self.text(cast),
                    self.any_type()?,
                    self.text(">("),
                    self.expression()?,
                    self.text(")"),
                ],
                None => self.plain_operation(code)?,
            },
        };
        Some(self.add(Node::Sequence(parts)))
    }

    fn plain_operation(&mut self, code: &str) -> Option<Vec<NodeId>> {
        let (spelling, is_unary) = operator(code)?;
        let sign = self.text(spelling);
        if matches!(code, "pp" | "mm") && !self.eat("_") {
            return Some(vec![self.operand()?, sign]);
        }
        if is_unary {
            return Some(vec![sign, self.operand()?]);
        }
        let mut parts = vec![self.operand()?, sign, self.operand()?];
        // A bare `>` would seem to end the template arguments.
        if code == "gt" {
            parts.insert(0, self.text("("));
            parts.push(self.text(")"));
        }
        Some(parts)
    }

    /// The operand of `&`. A function in a class or a namespace is shown without its parameters.
    fn addressed(&mut self) -> Option<NodeId> {
        let mut operand = self.expression()?;
        if let Node::Function { name, signature } = self.tree[operand]
            && matches!(self.tree[name], Node::Scoped { .. })
            && matches!(&self.tree[signature], Node::FunctionType { suffix, .. } if suffix.is_empty())
        {
            operand = name;
        }
        Some(self.add(Node::Operand(operand)))
    }

    /// Expressions up to an `E`, in parentheses.
    fn arguments(&mut self) -> Option<NodeId> {
        let list = self.list_until("E", Self::expression)?;
        Some(self.between("(", list, ")"))
    }

    fn braced_list(&mut self, has_type: bool) -> Option<NodeId> {
        let mut parts = if has_type { vec![self.any_type()?] } else { Vec::new() };
        let list = self.list_until("E", Self::expression)?;
        parts.push(self.between("{", list, "}"));
        let whole = self.add(Node::Sequence(parts));
        Some(self.add(Node::Braced(whole)))
    }

    /// A name that depends on a template parameter.
    fn unresolved_name(&mut self, scope: Option<NodeId>) -> Option<NodeId> {
        let name = self.name_within(scope)?;
        self.with_template_arguments(name)
    }

    fn function_parameter(&mut self) -> Option<NodeId> {
        self.expect("fp")?;
        if self.eat("T") {
            return Some(self.add(Node::Name("this".into())));
        }
        let number = self.position(10)? + 1;
        Some(self.add(Node::Name(format!("{{parm#{number}}}").into())))
    }

    fn literal(&mut self) -> Option<NodeId> {
        self.expect("L")?;
        let literal = if self.eat("_Z") { self.encoding(true)? } else { self.typed_value()? };
        self.expect("E")?;
        Some(literal)
    }

    fn typed_value(&mut self) -> Option<NodeId> {
        let of_type = self.any_type()?;
        let builtin = if let Node::Builtin(name) = self.tree[of_type] { name } else { "" };
        let sign = if self.eat("n") { "-" } else { "" };
        let digits = self.take_while(|character| character != 'E');
        let value = match (builtin, sign, digits) {
            ("decltype(nullptr)", "", "") => return Some(of_type),
            (_, _, "") => return None,
            ("bool", "", "0") => return Some(self.text("false")),
            ("bool", "", "1") => return Some(self.text("true")),
            _ if FLOATS.contains(&builtin) => format!("{sign}[{digits}]"),
            _ => format!("{sign}{digits}"),
        };
        if let Some(suffix) = lookup(&INTEGER_SUFFIXES, builtin) {
            return Some(self.text(value + suffix));
        }
        let parts = vec![self.between("(", of_type, ")"), self.text(value)];
        Some(self.add(Node::Sequence(parts)))
    }
}
