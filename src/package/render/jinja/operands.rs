//! Instruments expressions: what is printed, what is called, and the operands of operators.

use minijinja::machinery::ast::{BinOpKind, Call, CallArg, Expr, Macro, Stmt, UnaryOpKind};

use super::source::Edits;

const AS_NUMBER: &str = "__unspelled";
const AS_TEXT: &str = "string";

pub(super) fn instrument(tree: &Stmt, file: usize, source: &str, edits: &mut Edits) {
    Walker { file, source, edits }.statement(tree);
}

struct Walker<'a> {
    file: usize,
    source: &'a str,
    edits: &'a mut Edits,
}

impl Walker<'_> {
    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::EmitExpr(node) => {
                let print = format!("__print({}, {})", self.file, self.start(&node.expr));
                self.filtered(&node.expr, &print);
            }
            Stmt::Template(node) => self.walk([], &node.children),
            Stmt::ForLoop(node) => {
                self.walk([&node.iter].into_iter().chain(&node.filter_expr), &node.body);
                self.walk([], &node.else_body);
            }
            Stmt::IfCond(node) => {
                self.walk([&node.expr], &node.true_body);
                self.walk([], &node.false_body);
            }
            Stmt::WithBlock(node) => self.walk(node.assignments.iter().map(|(_, value)| value), &node.body),
            Stmt::Set(node) if matches!(node.target, Expr::Var(_)) => self.expression(&node.expr),
            Stmt::Set(node) => self.filtered(&node.expr, "__stored"),
            Stmt::SetBlock(node) => self.walk(&node.filter, &node.body),
            Stmt::FilterBlock(node) => self.walk([&node.filter], &node.body),
            Stmt::AutoEscape(node) => self.walk([], &node.body),
            Stmt::Block(node) => self.walk([], &node.body),
            Stmt::Import(node) => self.expression(&node.expr),
            Stmt::FromImport(node) => self.expression(&node.expr),
            Stmt::Extends(node) => self.expression(&node.name),
            Stmt::Include(node) => self.expression(&node.name),
            Stmt::Macro(node) => self.definition(node),
            Stmt::CallBlock(node) => {
                self.call(&node.call);
                self.definition(&node.macro_decl);
            }
            Stmt::Do(node) => self.call(&node.call),
            Stmt::EmitRaw(_) | Stmt::Continue(_) | Stmt::Break(_) => {}
        }
    }

    fn walk<'e, 's: 'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr<'s>>, body: &[Stmt]) {
        expressions.into_iter().for_each(|expression| self.expression(expression));
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn definition(&mut self, definition: &Macro) {
        self.walk(&definition.defaults, &definition.body);
    }

    fn call(&mut self, call: &Call) {
        self.walk([&call.expr].into_iter().chain(call.args.iter().map(argument)), &[]);
    }

    fn expression(&mut self, expression: &Expr) {
        match expression {
            Expr::Call(node) => self.wrap(expression, "__captured", |walker| walker.call(node)),
            Expr::BinOp(node) => match node.op {
                BinOpKind::ScAnd | BinOpKind::ScOr => self.walk([&node.left, &node.right], &[]),
                BinOpKind::Concat => self.operands([&node.left, &node.right], AS_TEXT),
                BinOpKind::In => {
                    self.operands([&node.left], AS_NUMBER);
                    self.operands([&node.right], "__haystack");
                }
                _ => self.operands([&node.left, &node.right], AS_NUMBER),
            },
            Expr::Compare(node) => {
                self.operands([&node.expr].into_iter().chain(node.ops.iter().map(|op| &op.expr)), AS_NUMBER);
            }
            Expr::UnaryOp(node) => match node.op {
                UnaryOpKind::Neg => self.operands([&node.expr], AS_NUMBER),
                UnaryOpKind::Not => self.expression(&node.expr),
            },
            Expr::Slice(node) => {
                self.expression(&node.expr);
                self.operands([&node.start, &node.stop, &node.step].into_iter().flatten(), AS_NUMBER);
            }
            Expr::IfExpr(node) => {
                self.walk([&node.true_expr, &node.test_expr].into_iter().chain(&node.false_expr), &[])
            }
            Expr::Filter(node) => {
                // Some of minijinja's filters take an undefined value for an empty one, even in strict mode.
                let is_strict = !matches!(node.name, "default" | "d" | "required");
                for input in node.expr.iter().chain(node.args.iter().map(argument)) {
                    match input {
                        Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) if is_strict => {
                            self.filtered(input, "__defined")
                        }
                        _ => self.expression(input),
                    }
                }
            }
            Expr::Test(node) => {
                self.expression(&node.expr);
                // `x is eq f().y` has no parentheses of its own to hold the instrumented call.
                self.operands(node.args.iter().map(argument), AS_NUMBER);
            }
            Expr::GetAttr(node) => self.expression(&node.expr),
            Expr::GetItem(node) => self.walk([&node.expr, &node.subscript_expr], &[]),
            Expr::List(node) => self.walk(&node.items, &[]),
            Expr::Tuple(node) => self.walk(&node.items, &[]),
            Expr::Map(node) => self.walk(node.keys.iter().chain(&node.values), &[]),
            Expr::Var(_) | Expr::Const(_) => {}
        }
    }

    fn operands<'e, 's: 'e>(&mut self, operands: impl IntoIterator<Item = &'e Expr<'s>>, filter: &str) {
        for operand in operands {
            match operand {
                // A chain such as `a ~ b ~ c` would otherwise nest as deep as it is long.
                Expr::BinOp(node) if yields(node.op) == Some(filter) => self.expression(operand),
                _ => self.filtered(operand, filter),
            }
        }
    }

    fn filtered(&mut self, expression: &Expr, filter: &str) {
        self.wrap(expression, filter, |walker| walker.expression(expression));
    }

    fn wrap(&mut self, expression: &Expr, filter: &str, inside: impl FnOnce(&mut Self)) {
        self.edits.insert(self.start(expression), "((");
        inside(self);
        self.edits.insert(expression.span().end_offset as usize, format!(")|{filter})"));
    }

    /// Where an expression starts, opening parentheses aside. Spans are exact only for leaves and prefixes.
    fn start(&self, expression: &Expr) -> usize {
        let own = expression.span().start_offset as usize;
        let leftmost = match expression {
            Expr::BinOp(node) => &node.left,
            Expr::Compare(node) => &node.expr,
            Expr::IfExpr(node) => &node.true_expr,
            Expr::Slice(node) => &node.expr,
            Expr::Test(node) => &node.expr,
            Expr::GetAttr(node) => &node.expr,
            Expr::GetItem(node) => &node.expr,
            Expr::Call(node) => &node.expr,
            Expr::Filter(node) => return node.expr.as_ref().map_or(own, |subject| self.start(subject)),
            // `a not in b` and `a is not b` are negations too, with no prefix.
            Expr::UnaryOp(node) if matches!(node.op, UnaryOpKind::Not) => {
                let operand = self.start(&node.expr);
                return if self.source[own..].starts_with("not") { own.min(operand) } else { operand };
            }
            _ => return own,
        };
        self.start(leftmost)
    }
}

/// The conversion filter that an operator's result can skip, because the result already has that type.
fn yields(operator: BinOpKind) -> Option<&'static str> {
    match operator {
        BinOpKind::Concat => Some(AS_TEXT),
        BinOpKind::ScAnd | BinOpKind::ScOr => None,
        _ => Some(AS_NUMBER),
    }
}

fn argument<'a, 's>(argument: &'a CallArg<'s>) -> &'a Expr<'s> {
    let (CallArg::Pos(value) | CallArg::Kwarg(_, value) | CallArg::PosSplat(value) | CallArg::KwargSplat(value)) =
        argument;
    value
}
