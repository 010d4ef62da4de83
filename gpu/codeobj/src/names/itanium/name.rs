//! The rules for names, and for the functions and variables that have them.

use super::expression::operator;
use super::parser::Parser;
use super::tree::{LambdaParameter, Node, NodeId};

/// A name, and the qualifiers such as ` const` that it has if it is a member function's.
pub struct QualifiedName {
    pub name: NodeId,
    pub suffix: String,
}

/// The classes of `std` that have a code of their own: the code, the class, and its constructor.
const ABBREVIATIONS: [(&str, &str, &str); 6] = [
    ("Sa", "std::allocator", "allocator"),
    ("Sb", "std::basic_string", "basic_string"),
    (
        "Ss",
        "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
        "basic_string",
    ),
    ("Si", "std::basic_istream<char, std::char_traits<char> >", "basic_istream"),
    ("So", "std::basic_ostream<char, std::char_traits<char> >", "basic_ostream"),
    ("Sd", "std::basic_iostream<char, std::char_traits<char> >", "basic_iostream"),
];

impl<'a> Parser<'a> {
    /// A function with its signature, or a variable.
    pub fn encoding(&mut self, shows_return_type: bool) -> Option<NodeId> {
        let QualifiedName { name, suffix } = self.name()?;
        if matches!(self.peek(), None | Some(b'E')) {
            return Some(name);
        }
        let mut returns = None;
        if self.has_return_type(name) {
            returns = Some(self.any_type()?).filter(|_| shows_return_type);
        }
        let parameters = self.parameters()?;
        let signature = self.add(Node::FunctionType { returns, parameters, suffix });
        Some(self.add(Node::Function { name, signature }))
    }

    /// Only a template's symbol holds its return type.
    fn has_return_type(&self, name: NodeId) -> bool {
        let name = self.tree.without_enclosing_function(name);
        let Node::Template { mut name, .. } = self.tree[name] else { return false };
        if let Node::Scoped { name: last, .. } = self.tree[name] {
            name = last;
        }
        !matches!(self.tree[name], Node::WithoutReturnType(_))
    }

    pub fn name(&mut self) -> Option<QualifiedName> {
        self.nested(|parser| {
            if parser.eat("N") {
                parser.nested_name()
            } else if parser.eat("Z") {
                parser.local_name()
            } else {
                Some(QualifiedName { name: parser.unscoped_name()?, suffix: String::new() })
            }
        })
    }

    fn unscoped_name(&mut self) -> Option<NodeId> {
        let name = if self.eat("St") {
            let scope = self.text("std");
            self.name_within(Some(scope))?
        } else if self.peek() == Some(b'S') {
            let earlier = self.substitution()?;
            return self.with_template_arguments(earlier);
        } else {
            self.name_within(None)?
        };
        if self.peek() == Some(b'I') {
            self.remember(name);
        }
        self.with_template_arguments(name)
    }

    fn nested_name(&mut self) -> Option<QualifiedName> {
        let mut suffix = self.qualifiers().concat();
        suffix.push_str(self.reference_qualifier());
        let name = self.scopes(true)?;
        Some(QualifiedName { name, suffix })
    }

    /// Names up to an `E`, each within the one before it. If `remembers` is set, later parts of
    /// the symbol can refer back to each but the last.
    pub fn scopes(&mut self, remembers: bool) -> Option<NodeId> {
        let mut path = None;
        while !self.eat("E") {
            if self.eat("M") {
                // This only marks that the variable before it was initialised with a lambda.
                continue;
            }
            if path.is_none() && self.peek() == Some(b'S') {
                path = Some(if self.eat("St") { self.text("std") } else { self.substitution()? });
                continue;
            }
            let longer = match (path, self.peek()?) {
                (Some(template), b'I') => self.with_template_arguments(template)?,
                (None, b'T') => self.template_parameter()?,
                (None, b'D') if self.is_at_any(&["Dt", "DT"]) => self.any_type()?,
                _ => self.name_within(path)?,
            };
            if remembers && self.peek() != Some(b'E') {
                self.remember(longer);
            }
            path = Some(longer);
        }
        path
    }

    fn local_name(&mut self) -> Option<QualifiedName> {
        let mut function = self.encoding(false)?;
        self.expect("E")?;
        if self.eat("d") {
            let number = self.position(10)? + 1;
            let name = self.text(format!("{{default arg#{number}}}"));
            function = self.add(Node::Scoped { scope: function, name });
        }
        let QualifiedName { name, suffix } = self.name()?;
        self.skip_discriminator();
        Some(QualifiedName { name: self.add(Node::Local { function, name }), suffix })
    }

    /// A discriminator numbers things of one name in one function. It is not printed.
    fn skip_discriminator(&mut self) {
        if self.eat("__") {
            self.digits();
            self.eat("_");
        } else if self.eat("_") {
            self.digits();
        }
    }

    pub fn name_within(&mut self, scope: Option<NodeId>) -> Option<NodeId> {
        let mut name = self.unqualified_name()?;
        let class_name = self.class_name;
        while self.eat("B") {
            let tag = self.identifier()?;
            let parts = vec![name, self.between("[abi:", tag, "]")];
            let tagged = self.add(Node::Sequence(parts));
            name = match self.tree[name] {
                Node::WithoutReturnType(_) => self.add(Node::WithoutReturnType(tagged)),
                _ => tagged,
            };
        }
        self.class_name = class_name;
        match scope {
            Some(scope) => Some(self.add(Node::Scoped { scope, name })),
            None => Some(name),
        }
    }

    fn unqualified_name(&mut self) -> Option<NodeId> {
        match self.rest.as_bytes() {
            [b'0'..=b'9', ..] => self.identifier(),
            [b'L', ..] => {
                self.expect("L")?;
                let name = self.identifier()?;
                self.skip_discriminator();
                Some(name)
            }
            [b'C', b'I', b'1' | b'2', ..] => {
                // A constructor that is inherited from this type.
                self.take(3)?;
                self.any_type()?;
                Some(self.add(Node::WithoutReturnType(self.class_name?)))
            }
            [b'C', b'1'..=b'5', ..] => {
                self.take(2)?;
                Some(self.add(Node::WithoutReturnType(self.class_name?)))
            }
            [b'D', b'0'..=b'5', ..] => {
                self.take(2)?;
                let name = self.between("~", self.class_name?, "");
                Some(self.add(Node::WithoutReturnType(name)))
            }
            [b'U', b'l', ..] => self.lambda(),
            [b'U', b't', ..] => {
                self.take(2)?;
                let number = self.position(10)? + 1;
                let name = self.text(format!("{{unnamed type#{number}}}"));
                Some(self.remember(name))
            }
            _ => self.operator_name(),
        }
    }

    /// A length, and that many characters.
    pub fn identifier(&mut self) -> Option<NodeId> {
        let length = self.digits().parse().ok().filter(|&length| length > 0)?;
        let mut text = self.take(length)?;
        if text.starts_with("_GLOBAL__N") {
            text = "(anonymous namespace)";
        }
        self.class_name = Some(self.add(Node::Name(text.into())));
        self.class_name
    }

    fn operator_name(&mut self) -> Option<NodeId> {
        self.eat("on");
        if self.eat("cv") {
            let to = self.any_type()?;
            let name = self.between("operator ", to, "");
            return Some(self.add(Node::WithoutReturnType(name)));
        }
        if self.eat("li") {
            let suffix = self.identifier()?;
            return Some(self.between("operator\"\" ", suffix, ""));
        }
        let (spelling, _) = operator(self.take(2)?)?;
        let space = if spelling.starts_with(char::is_alphabetic) { " " } else { "" };
        Some(self.text(format!("operator{space}{}", spelling.trim_end())))
    }

    fn lambda(&mut self) -> Option<NodeId> {
        self.expect("Ul")?;
        let mut declared = Vec::new();
        loop {
            if self.eat("Ty") {
                declared.push(LambdaParameter::Type);
            } else if self.eat("Tn") {
                declared.push(LambdaParameter::Value(self.any_type()?));
            } else {
                break;
            }
        }
        let parameters = self.parameters()?;
        self.expect("E")?;
        let number = self.position(10)? + 1;
        Some(self.add(Node::Lambda { declared, parameters, number }))
    }

    /// A reference to an earlier part of the symbol, or to a class of `std`.
    pub fn substitution(&mut self) -> Option<NodeId> {
        for (code, class, constructor) in ABBREVIATIONS {
            if self.eat(code) {
                self.class_name = Some(self.text(constructor));
                return Some(self.text(class));
            }
        }
        self.expect("S")?;
        let position = self.position(36)?;
        self.substitutions.get(position).copied()
    }

    pub fn template_parameter(&mut self) -> Option<NodeId> {
        self.expect("T")?;
        let position = self.position(10)?;
        Some(self.add(Node::TemplateParameter(position)))
    }

    /// `name`, with the template arguments that come next if any do.
    pub fn with_template_arguments(&mut self, name: NodeId) -> Option<NodeId> {
        if !self.eat("I") {
            return Some(name);
        }
        let class_name = self.class_name;
        let arguments = self.list_until("E", Self::template_argument)?;
        self.class_name = class_name;
        Some(self.add(Node::Template { name, arguments }))
    }

    fn template_argument(&mut self) -> Option<NodeId> {
        if self.eat("X") {
            let expression = self.expression()?;
            self.expect("E")?;
            Some(expression)
        } else if self.peek() == Some(b'L') {
            self.expression()
        } else if self.eat("J") || self.eat("I") {
            self.nested(|parser| parser.list_until("E", Self::template_argument))
        } else {
            self.any_type()
        }
    }
}
