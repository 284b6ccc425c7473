package wire

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
)

// Node is an XML element. The front corrects a few fields of moto's replies, and a tree lets the rest pass untouched.
// Paths are child names joined by slashes. Reading from a nil Node finds nothing.
type Node struct {
	Name     string
	Text     string
	Children []*Node
}

// Element returns a node with children.
func Element(name string, children ...*Node) *Node { return &Node{Name: name, Children: children} }

// Leaf returns a node with text.
func Leaf(name string, value any) *Node { return &Node{Name: name, Text: fmt.Sprint(value)} }

// Parse reads a document. It drops attributes and namespaces, which no AWS client reads.
func Parse(document []byte) (*Node, error) {
	decoder := xml.NewDecoder(bytes.NewReader(document))
	open := []*Node{{}}
	for {
		token, err := decoder.Token()
		if err != nil {
			return nil, fmt.Errorf("parsing XML: %w", err)
		}
		current := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			child := Element(token.Name.Local)
			current.Add(child)
			open = append(open, child)
		case xml.CharData:
			current.Text += string(token)
		case xml.EndElement:
			if len(current.Children) > 0 || strings.Contains(current.Text, "\n") && strings.TrimSpace(current.Text) == "" {
				current.Text = "" // only indentation
			}
			if open = open[:len(open)-1]; len(open) == 1 {
				return current, nil
			}
		}
	}
}

// Bytes returns the node as a document.
func (n *Node) Bytes() []byte {
	var out bytes.Buffer
	n.write(&out)
	return out.Bytes()
}

func (n *Node) write(out *bytes.Buffer) {
	out.WriteString("<" + n.Name + ">")
	_ = xml.EscapeText(out, []byte(n.Text)) // a Buffer never fails
	for _, child := range n.Children {
		child.write(out)
	}
	out.WriteString("</" + n.Name + ">")
}

// Clone returns a deep copy.
func (n *Node) Clone() *Node {
	clone := &Node{Name: n.Name, Text: n.Text}
	for _, child := range n.Children {
		clone.Add(child.Clone())
	}
	return clone
}

// All returns every node at path.
func (n *Node) All(path string) []*Node {
	if n == nil {
		return nil
	}
	name, rest, deeper := strings.Cut(path, "/")
	var found []*Node
	for _, child := range n.Children {
		switch {
		case child.Name != name:
		case deeper:
			found = append(found, child.All(rest)...)
		default:
			found = append(found, child)
		}
	}
	return found
}

// Find returns the first node at path, or nil.
func (n *Node) Find(path string) *Node {
	if found := n.All(path); len(found) > 0 {
		return found[0]
	}
	return nil
}

// Get returns the text of the first node at path.
func (n *Node) Get(path string) string {
	if found := n.Find(path); found != nil {
		return found.Text
	}
	return ""
}

// Texts returns the text of every node at path.
func (n *Node) Texts(path string) []string {
	var texts []string
	for _, found := range n.All(path) {
		texts = append(texts, found.Text)
	}
	return texts
}

// Add appends children.
func (n *Node) Add(children ...*Node) { n.Children = append(n.Children, children...) }

// Child returns the child of that name, which it adds if there is none.
func (n *Node) Child(name string) *Node {
	if n.Find(name) == nil {
		n.Add(Element(name))
	}
	return n.Find(name)
}

// Set makes the child of that name a leaf.
func (n *Node) Set(name string, value any) { *n.Child(name) = *Leaf(name, value) }

// Remove drops the children of that name.
func (n *Node) Remove(name string) { n.Keep(func(child *Node) bool { return child.Name != name }) }

// Keep drops the children that are not wanted.
func (n *Node) Keep(wanted func(*Node) bool) {
	n.Children = slices.DeleteFunc(n.Children, func(child *Node) bool { return !wanted(child) })
}
