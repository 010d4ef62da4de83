//! The rules for types.

use super::parser::Parser;
use super::tree::{Node, NodeId};

const BUILTINS: [(&str, &str); 38] = [
    ("v", "void"),
    ("w", "wchar_t"),
    ("b", "bool"),
    ("c", "char"),
    ("a", "signed char"),
    ("h", "unsigned char"),
    ("s", "short"),
    ("t", "unsigned short"),
    ("i", "int"),
    ("j", "unsigned int"),
    ("l", "long"),
    ("m", "unsigned long"),
    ("x", "long long"),
    ("y", "unsigned long long"),
    ("n", "__int128"),
    ("o", "unsigned __int128"),
    ("f", "float"),
    ("d", "double"),
    ("e", "long double"),
    ("g", "__float128"),
    ("z", "..."),
    ("Dd", "decimal64"),
    ("De", "decimal128"),
    ("Df", "decimal32"),
    ("Dh", "half"),
    ("DF16_", "_Float16"),
    ("DF32_", "_Float32"),
    ("DF64_", "_Float64"),
    ("DF128_", "_Float128"),
    ("DF32x", "_Float32x"),
    ("DF64x", "_Float64x"),
    ("DF16b", "std::bfloat16_t"),
    ("Di", "char32_t"),
    ("Ds", "char16_t"),
    ("Du", "char8_t"),
    ("Da", "auto"),
    ("Dc", "decltype(auto)"),
    ("Dn", "decltype(nullptr)"),
];

impl Parser<'_> {
    pub fn any_type(&mut self) -> Option<NodeId> {
        if matches!(self.peek()?, b'a'..=b'z' | b'D')
            && let Some(&(_, name)) = BUILTINS.iter().find(|(code, _)| self.eat(code))
        {
            return Some(self.add(Node::Builtin(name)));
        }
        self.nested(|parser| {
            // What is only a reference to an earlier part cannot itself be referred back to.
            if parser.peek() == Some(b'S') && !parser.rest.starts_with("St") {
                let earlier = parser.substitution()?;
                let whole = parser.with_template_arguments(earlier)?;
                return Some(if whole == earlier { earlier } else { parser.remember(whole) });
            }
            let new = parser.compound_type()?;
            Some(parser.remember(new))
        })
    }

    fn compound_type(&mut self) -> Option<NodeId> {
        let node = match self.rest.as_bytes() {
            [b'r' | b'V' | b'K' | b'F', ..] | [b'D', b'o', ..] => return self.qualified_type(),
            [b'P', ..] => Node::Pointer(self.type_after("P")?),
            [b'R', ..] => Node::Reference { to: self.type_after("R")?, is_rvalue: false },
            [b'O', ..] => Node::Reference { to: self.type_after("O")?, is_rvalue: true },
            [b'C', ..] => {
                Node::Suffixed { inner: self.type_after("C")?, suffix: self.text(" _Complex") }
            }
            [b'M', ..] => {
                Node::MemberPointer { class: self.type_after("M")?, member: self.any_type()? }
            }
            [b'A', ..] => {
                self.expect("A")?;
                Node::Array { length: self.dimension()?, element: self.any_type()? }
            }
            [b'D', b'v', ..] => {
                self.expect("Dv")?;
                self.eat("_");
                let length = self.dimension()?;
                let suffix = self.between(" __vector(", length, ")");
                Node::Suffixed { inner: self.any_type()?, suffix }
            }
            [b'D', b'p', ..] => Node::PackExpansion(self.type_after("Dp")?),
            [b'D', b't' | b'T', ..] => {
                self.take(2)?;
                let expression = self.expression()?;
                self.expect("E")?;
                return Some(self.between("decltype (", expression, ")"));
            }
            [b'T', ..] => {
                let parameter = self.template_parameter()?;
                if self.peek() == Some(b'I') {
                    self.remember(parameter);
                }
                return self.with_template_arguments(parameter);
            }
            [b'u', ..] => {
                self.expect("u")?;
                return self.identifier();
            }
            // A vendor's qualifier, such as an address space.
            [b'U', b'0'..=b'9', ..] => {
                self.expect("U")?;
                let name = self.identifier()?;
                let qualifier = self.with_template_arguments(name)?;
                Node::Suffixed { suffix: self.between(" ", qualifier, ""), inner: self.any_type()? }
            }
            _ => return Some(self.name()?.name),
        };
        Some(self.add(node))
    }

    fn type_after(&mut self, code: &str) -> Option<NodeId> {
        self.expect(code)?;
        self.any_type()
    }

    /// A number, an expression or nothing, and then `_`.
    fn dimension(&mut self) -> Option<NodeId> {
        let length = if matches!(self.peek()?, b'0'..=b'9' | b'_') {
            let digits = self.digits();
            self.text(digits)
        } else {
            self.expression()?
        };
        self.expect("_")?;
        Some(length)
    }

    /// A type with qualifiers, or a function's type with or without them.
    fn qualified_type(&mut self) -> Option<NodeId> {
        let qualifiers = self.qualifiers();
        let exceptions = if self.eat("Do") { " noexcept" } else { "" };
        if !self.eat("F") {
            let mut inner = self.any_type()?;
            for qualifier in qualifiers {
                inner = self.add(Node::Qualified { inner, qualifier });
            }
            return Some(inner);
        }
        // `extern "C"` is not printed.
        self.eat("Y");
        let (returns, parameters) = (Some(self.any_type()?), self.parameters()?);
        let suffix = [exceptions, &qualifiers.concat(), self.reference_qualifier()].concat();
        self.expect("E")?;
        Some(self.add(Node::FunctionType { returns, parameters, suffix }))
    }

    /// In the order in which they are printed, which is the reverse of the symbol's.
    pub fn qualifiers(&mut self) -> Vec<&'static str> {
        let mut found = Vec::new();
        for (code, qualifier) in [("r", " restrict"), ("V", " volatile"), ("K", " const")] {
            if self.eat(code) {
                found.insert(0, qualifier);
            }
        }
        found
    }

    pub fn reference_qualifier(&mut self) -> &'static str {
        if self.eat("R") {
            " &"
        } else if self.eat("O") {
            " &&"
        } else {
            ""
        }
    }

    /// The types of a function's parameters. A function without any has just `void`.
    pub fn parameters(&mut self) -> Option<NodeId> {
        let mut types = vec![self.any_type()?];
        while !self.rest.is_empty() && !self.is_at_any(&["E", ".", "RE", "OE"]) {
            types.push(self.any_type()?);
        }
        if let [only] = types[..]
            && matches!(self.tree[only], Node::Builtin("void"))
        {
            types.clear();
        }
        Some(self.add(Node::List(types)))
    }
}
