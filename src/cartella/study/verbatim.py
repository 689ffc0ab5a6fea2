"""Tell whether a template only pastes the note in, so that one rendering serves every note."""

from jinja2 import nodes

# Through these names, the text around the note may differ from one note to the next.
VARYING = {"note", "draft", "examples_for", "message", "random", "lipsum"}
# These bring in, or stand for, text that cannot be seen from where they are.
INDIRECT = (nodes.Include, nodes.Extends, nodes.Block, nodes.Macro, nodes.Import, nodes.FromImport)


def only_pastes_note(node: nodes.Node) -> bool:
    """Whether a bare `{{ note }}` is its only use of the note. In any doubt, it is not.

    Ask the same of each template that it includes.
    """
    match node:
        case nodes.Output():
            return all(part == nodes.Name("note", "load") or _is_fixed(part) for part in node.nodes)
        case nodes.Include(template=nodes.Const()):
            return True
        case nodes.Template() | nodes.If() | nodes.For(recursive=False):
            return all(map(only_pastes_note, node.iter_child_nodes()))
        case nodes.CallBlock(call=nodes.Call(node=nodes.Name(name="message"))):
            arguments = node.call.iter_child_nodes(exclude=["node"])
            body = node.iter_child_nodes(exclude=["call"])
            return all(map(only_pastes_note, [*arguments, *body]))
    return _is_fixed(node)


def _is_fixed(node: nodes.Node) -> bool:
    parts = node, *node.find_all(nodes.Node)
    return not any(
        isinstance(part, INDIRECT) or getattr(part, "name", None) in VARYING for part in parts
    )
