//! A tree sink for html5ever that stores no tree, only the state that elements inherit.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use html5ever::tendril::StrTendril;
use html5ever::tree_builder::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::{Attribute, LocalName, QualName, ns};

use super::elements::{Exclusion, is_enabled};

/// An element whose content is not translated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExcludedElement {
    pub id: usize,
    pub name: LocalName,
    pub exclusion: Exclusion,
}

/// The state that a node inherits from its ancestors.
#[derive(Clone, Default)]
pub struct Scope {
    pub depth: usize,
    /// The outermost element that excludes the node.
    pub excluded_by: Option<ExcludedElement>,
}

pub struct Node {
    name: QualName,
    /// Whether it overrides an inherited exclusion with `translate="yes"`.
    is_enabled: bool,
    /// Its own exclusion until it is inserted, and then the effective one.
    scope: RefCell<Scope>,
}

/// Comments are only inserted to find the current node.
pub struct ScopeSink {
    document: Rc<Node>,
    comment: Rc<Node>,
    /// The scope of the last comment's parent.
    pub comment_scope: RefCell<Scope>,
    /// The scope of the element that was inserted last.
    pub element_scope: RefCell<Scope>,
    /// The number of created elements, which is also the id of the last one.
    pub element_count: Cell<usize>,
}

impl Default for ScopeSink {
    fn default() -> Self {
        let [document, comment] = [(); 2].map(|()| {
            let name = QualName::new(None, ns!(), LocalName::default());
            Rc::new(Node { name, is_enabled: false, scope: RefCell::default() })
        });
        let (comment_scope, element_scope, element_count) = <_>::default();
        Self { document, comment, comment_scope, element_scope, element_count }
    }
}

impl TreeSink for ScopeSink {
    type Handle = Rc<Node>;
    type Output = ();
    type ElemName<'a> = &'a QualName;

    fn create_element(
        &self,
        name: QualName,
        attributes: Vec<Attribute>,
        _: ElementFlags,
    ) -> Rc<Node> {
        let [translate, class] = ["translate", "class"]
            .map(|name| attributes.iter().find(|it| &*it.name.local == name).map(|it| &*it.value));
        self.element_count.update(|count| count + 1);
        let id = self.element_count.get();
        let excluded_by = Exclusion::for_element(&name.local, translate, class)
            .map(|exclusion| ExcludedElement { id, name: name.local.clone(), exclusion });
        let scope = RefCell::new(Scope { depth: 0, excluded_by });
        Rc::new(Node { name, is_enabled: is_enabled(translate), scope })
    }

    fn append(&self, parent: &Rc<Node>, child: NodeOrText<Rc<Node>>) {
        let NodeOrText::AppendNode(child) = child else { return };
        let inherited = parent.scope.borrow().clone();
        if Rc::ptr_eq(&child, &self.comment) {
            return drop(self.comment_scope.replace(inherited));
        }
        let mut scope = child.scope.borrow_mut();
        scope.depth = inherited.depth + 1;
        if !child.is_enabled && inherited.excluded_by.is_some() {
            scope.excluded_by = inherited.excluded_by;
        }
        self.element_scope.replace(scope.clone());
    }

    /// Handles a repeated `<html>` or `<body>` tag.
    fn add_attrs_if_missing(&self, target: &Rc<Node>, attributes: Vec<Attribute>) {
        let element = self.create_element(target.name.clone(), attributes, ElementFlags::default());
        let excluded_by = &mut target.scope.borrow_mut().excluded_by;
        *excluded_by = excluded_by.take().or(element.scope.take().excluded_by);
    }

    fn append_based_on_parent_node(
        &self,
        _: &Rc<Node>,
        parent: &Rc<Node>,
        child: NodeOrText<Rc<Node>>,
    ) {
        self.append(parent, child);
    }

    fn append_before_sibling(&self, sibling: &Rc<Node>, child: NodeOrText<Rc<Node>>) {
        self.append(sibling, child);
    }

    fn get_document(&self) -> Rc<Node> {
        self.document.clone()
    }

    fn create_comment(&self, _: StrTendril) -> Rc<Node> {
        self.comment.clone()
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Rc<Node> {
        self.comment.clone()
    }

    fn get_template_contents(&self, target: &Rc<Node>) -> Rc<Node> {
        target.clone()
    }

    fn elem_name<'a>(&'a self, target: &'a Rc<Node>) -> &'a QualName {
        &target.name
    }

    fn same_node(&self, left: &Rc<Node>, right: &Rc<Node>) -> bool {
        Rc::ptr_eq(left, right)
    }

    fn finish(self) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn remove_from_parent(&self, _: &Rc<Node>) {}
    fn reparent_children(&self, _: &Rc<Node>, _: &Rc<Node>) {}
}
