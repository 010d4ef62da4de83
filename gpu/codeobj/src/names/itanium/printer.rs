//! Turns a symbol's tree into text.

use std::collections::HashMap;

use super::declarator::Declarator;
use super::tree::{LambdaParameter, Node, NodeId, Tree};
use super::{DEEPEST, LONGEST_NAME, MOST_VISITS};

/// The function whose template arguments are in force, as a position in [`Printer::scopes`].
pub type Scope = Option<usize>;

pub struct Printer<'a> {
    pub tree: &'a Tree<'a>,
    text: String,
    /// The last character that was written, even if it was taken back since. GNU's demangler
    /// therefore writes `A<B<int>>` where an empty pack follows `B<int>`, and `A<B<int> >` elsewhere.
    pub last: char,
    pub scope: Scope,
    /// The template arguments of each function that has been entered, and the scope around it.
    scopes: Vec<(&'a [NodeId], Scope)>,
    /// The scope in which each template parameter was first printed behind a reference.
    pub first_scopes: HashMap<NodeId, Scope>,
    /// Which element of its pack the innermost pack expansion has come to.
    pack_position: usize,
    /// While a lambda's parameters are printed, the template parameters that it declares.
    pub lambda: Option<&'a [LambdaParameter]>,
    /// The nodes that are being printed, the outermost first.
    pub open: Vec<NodeId>,
    visits: usize,
}

pub fn print(tree: &Tree, root: NodeId) -> Option<String> {
    let mut printer = Printer {
        tree,
        text: String::new(),
        last: ' ',
        scope: None,
        scopes: Vec::new(),
        first_scopes: HashMap::new(),
        pack_position: 0,
        lambda: None,
        open: Vec::new(),
        visits: 0,
    };
    printer.print(root)?;
    Some(printer.text)
}

impl<'a> Printer<'a> {
    pub fn write(&mut self, text: &str) -> Option<()> {
        self.text.push_str(text);
        self.last = text.chars().next_back().unwrap_or(self.last);
        (self.text.len() <= LONGEST_NAME).then_some(())
    }

    pub fn print(&mut self, id: NodeId) -> Option<()> {
        self.print_type(id, None)
    }

    /// Runs `step` on the node `id`, unless that would pass a limit.
    pub fn visit<T>(&mut self, id: NodeId, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.visits += 1;
        if self.open.len() == DEEPEST || self.visits > MOST_VISITS {
            return None;
        }
        self.open.push(id);
        let result = step(self);
        self.open.pop();
        result
    }

    pub fn in_scope<T>(&mut self, scope: Scope, step: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = step(self);
        self.scope = outer;
        result
    }

    /// Prints a node that is not built around another type.
    pub fn print_plain(&mut self, id: NodeId) -> Option<()> {
        match self.tree[id] {
            Node::Name(ref text) | Node::Text(ref text) => self.write(text),
            Node::Builtin(name) => self.write(name),
            Node::Sequence(ref parts) => parts.iter().try_for_each(|&part| self.print(part)),
            Node::List(ref items) => self.print_list(items),
            Node::Scoped { scope, name } | Node::Local { function: scope, name } => {
                self.print(scope)?;
                self.write("::")?;
                self.print(name)
            }
            Node::Template { name, arguments } => {
                self.print(name)?;
                self.write(if self.last == '<' { " <" } else { "<" })?;
                self.print(arguments)?;
                self.write(if self.last == '>' { " >" } else { ">" })
            }
            Node::WithoutReturnType(inner) | Node::Braced(inner) => self.print(inner),
            Node::Lambda { ref declared, parameters, number } => {
                let outer = self.lambda.replace(declared);
                self.print_lambda(declared, parameters, number)?;
                self.lambda = outer;
                Some(())
            }
            Node::TemplateParameter(position) => self.print_lambda_parameter(position),
            Node::Function { name, signature } => self.print_function(name, signature),
            Node::PackExpansion(pattern) => self.print_expansion(pattern),
            Node::PackLength(pack) => {
                let length = self.pack_length(pack)?.unwrap_or(0);
                self.write(&length.to_string())
            }
            Node::Operand(expression) => self.print_operand(expression),
            _ => None,
        }
    }

    /// Empty packs at the end of a list leave no commas behind.
    fn print_list(&mut self, items: &[NodeId]) -> Option<()> {
        let mut end_of_last_item = self.text.len();
        for (position, &item) in items.iter().enumerate() {
            if position > 0 {
                self.write(", ")?;
            }
            let start = self.text.len();
            self.print(item)?;
            if self.text.len() > start {
                end_of_last_item = self.text.len();
            }
        }
        self.text.truncate(end_of_last_item);
        Some(())
    }

    fn print_operand(&mut self, expression: NodeId) -> Option<()> {
        if matches!(self.tree[expression], Node::Name(_) | Node::Scoped { .. } | Node::Braced(_)) {
            return self.print(expression);
        }
        self.write("(")?;
        self.print(expression)?;
        self.write(")")
    }

    /// The template parameters in a function's signature stand for the arguments in its name.
    fn print_function(&mut self, name: NodeId, signature: NodeId) -> Option<()> {
        let declarator = Declarator { node: name, is_name: true, scope: self.scope, outer: None };
        let mut scope = self.scope;
        if let Node::Template { arguments, .. } =
            self.tree[self.tree.without_enclosing_function(name)]
            && let Node::List(arguments) = &self.tree[arguments]
        {
            self.scopes.push((arguments, self.scope));
            scope = Some(self.scopes.len() - 1);
        }
        self.in_scope(scope, |printer| printer.print_type(signature, Some(&declarator)))
    }

    fn print_lambda(
        &mut self,
        declared: &[LambdaParameter],
        parameters: NodeId,
        number: usize,
    ) -> Option<()> {
        self.write("{lambda")?;
        for (position, parameter) in declared.iter().enumerate() {
            self.write(if position == 0 { "<" } else { ", " })?;
            match *parameter {
                LambdaParameter::Type => self.write("typename")?,
                LambdaParameter::Value(of_type) => self.print(of_type)?,
            }
            self.write(" ")?;
            self.print_lambda_parameter(position)?;
        }
        self.write(if declared.is_empty() { "(" } else { ">(" })?;
        self.print(parameters)?;
        self.write(&format!(")#{number}}}"))
    }

    fn print_lambda_parameter(&mut self, position: usize) -> Option<()> {
        self.write(&match self.lambda?.get(position) {
            Some(LambdaParameter::Type) => format!("$T{position}"),
            Some(LambdaParameter::Value(_)) => format!("$N{position}"),
            None => format!("auto:{}", position + 1),
        })
    }

    /// What the template parameter at `position` stands for, and the scope that it was written in.
    pub fn argument(&self, position: usize) -> Option<(NodeId, Scope)> {
        let (arguments, outer) = self.scopes[self.scope?];
        let argument = *arguments.get(position)?;
        match &self.tree[argument] {
            Node::List(pack) => Some((*pack.get(self.pack_position)?, outer)),
            _ => Some((argument, outer)),
        }
    }

    fn print_expansion(&mut self, pattern: NodeId) -> Option<()> {
        let length = if self.lambda.is_some() { None } else { self.pack_length(pattern)? };
        let Some(length) = length else {
            self.print_operand(pattern)?;
            return self.write("...");
        };
        for position in 0..length {
            if position > 0 {
                self.write(", ")?;
            }
            self.pack_position = position;
            self.print(pattern)?;
        }
        Some(())
    }

    /// The length of the first pack that `pattern` names, if it names one.
    fn pack_length(&mut self, pattern: NodeId) -> Option<Option<usize>> {
        if let Node::TemplateParameter(position) = self.tree[pattern] {
            let (arguments, _) = self.scopes[self.scope?];
            return match arguments.get(position).map(|&argument| &self.tree[argument]) {
                Some(Node::List(pack)) => Some(Some(pack.len())),
                _ => Some(None),
            };
        }
        for child in self.tree[pattern].children() {
            if let Some(length) = self.visit(child, |printer| printer.pack_length(child))? {
                return Some(Some(length));
            }
        }
        Some(None)
    }
}
