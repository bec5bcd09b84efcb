package doc

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const (
	module = "github.com/shardd/shardd"
	root   = "../.."
	// tutorial has the files of a module of its own, which its session compiles.
	tutorial = "docs/tutorial.md"
)

// page is what the tests need of a Markdown file.
type page struct {
	// name is the file's path from the root.
	name    string
	anchors []string
	links   []link
	// spans is the code within sentences and tables.
	spans  []excerpt
	blocks []block
}

// excerpt is a piece of a page.
type excerpt struct {
	text string
	// place is the page and the line, and section the page and the anchor above.
	place, section string
}

// link has a text only if that is all code.
type link struct {
	excerpt
	target string
}

type block struct {
	excerpt
	language string
}

// script returns a block's shell commands: all of it, or the lines of a transcript that follow a $.
func (b block) script() string {
	if b.language == "sh" {
		return b.text
	}
	return strings.Join(b.typedAt("$ "), "")
}

func (b block) typedAt(prompt string) (lines []string) {
	for line := range strings.Lines(b.text) {
		if typed, ok := strings.CutPrefix(line, prompt); ok && b.language == "" {
			lines = append(lines, typed)
		}
	}
	return lines
}

// manual reads every page.
func manual(t *testing.T) (pages []page) {
	t.Helper()
	for _, name := range slices.Concat(glob(t, "*.md"), glob(t, "docs/*.md"), glob(t, "api/*.md")) {
		pages = append(pages, parsePage(name, []byte(read(t, name))))
	}
	return pages
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)

func parsePage(name string, source []byte) page {
	p, section := page{name: name}, name
	at := func(offset int, text string) excerpt {
		return excerpt{text, fmt.Sprintf("%s:%d", name, 1+bytes.Count(source[:max(offset, 0)], []byte("\n"))), section}
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // It returns only our errors.
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.Heading:
			anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(words(n, source)), ""), " ", "-")
			p.anchors, section = append(p.anchors, anchor), name+"#"+anchor
		case *ast.Link:
			code := ""
			if n.ChildCount() == 1 && n.FirstChild().Kind() == ast.KindCodeSpan {
				code = words(n, source)
			}
			p.links = append(p.links, link{at(n.Pos(), code), string(n.Destination)})
		case *ast.Image:
			p.links = append(p.links, link{at(n.Pos(), ""), string(n.Destination)})
		case *ast.CodeSpan:
			p.spans = append(p.spans, at(n.Pos(), words(n, source)))
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, block{at(n.Pos(), string(n.Lines().Value(source))), string(n.Language(source))})
		}
		return ast.WalkContinue, nil
	})
	return p
}

// words returns the text within a node, on one line.
func words(node ast.Node, source []byte) string {
	if leaf, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(leaf.Value(source)), "\n", " ")
	}
	var all strings.Builder
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all.WriteString(words(child, source))
	}
	return all.String()
}

// read and glob go by paths from the root.
func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(path.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	names, err := filepath.Glob(path.Join(root, pattern))
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, root+"/")
	}
	return names
}

// readAll joins the files that match any of the patterns.
func readAll(t *testing.T, patterns ...string) string {
	t.Helper()
	var all strings.Builder
	for _, pattern := range patterns {
		for _, name := range glob(t, pattern) {
			all.WriteString(read(t, name))
		}
	}
	return all.String()
}
