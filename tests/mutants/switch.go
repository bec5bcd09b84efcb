package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// switchVariable is the environment variable that names the mutant to turn on.
const switchVariable = "SHARDD_MUTANT"

// overlay holds the text that stands in for files, by their paths in the module.
type overlay map[string][]byte

// switchable plants many mutants at once, so that they share one build. A function with a mutant gets a twin that
// has the bug, and calls the twin if switchVariable names that mutant. It also returns the mutants that cannot be
// planted in this way, such as those in a constant. Each of those needs a build of its own.
func switchable(root string, all []mutant) (planted overlay, rest []mutant, err error) {
	byFile := map[string][]mutant{}
	for _, m := range all {
		byFile[m.file] = append(byFile[m.file], m)
	}
	planted = overlay{}
	for _, name := range slices.Sorted(maps.Keys(byFile)) {
		file, err := readSource(root, name)
		if err != nil {
			return nil, nil, err
		}
		for _, m := range byFile[name] {
			if !file.plant(m) {
				rest = append(rest, m)
			}
		}
		planted[name] = file.planted()
		planted[filepath.Join(filepath.Dir(name), "mutant_switch.go")] = fmt.Appendf(nil,
			"package %s\n\nimport \"os\"\n\nvar mutantTurnedOn = os.Getenv(%q)\n", file.tree.Name, switchVariable)
	}
	return planted, rest, nil
}

// sourceFile is a Go file, with what is to be added to it.
type sourceFile struct {
	text string
	tree *ast.File
	// switches holds the statements that go at the start of functions' bodies, by offset in text.
	switches map[int]string
	twins    []string
}

func readSource(root, name string) (*sourceFile, error) {
	text, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		return nil, err
	}
	tree, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
	return &sourceFile{text: string(text), tree: tree, switches: map[int]string{}}, err
}

func (f *sourceFile) offset(at token.Pos) int { return int(at - f.tree.FileStart) }

// plant reports whether the mutant could be put behind a switch.
func (f *sourceFile) plant(m mutant) bool {
	if strings.Count(f.text, m.old) != 1 {
		return false
	}
	at := strings.Index(f.text, m.old)
	for _, declaration := range f.tree.Decls {
		function, isFunction := declaration.(*ast.FuncDecl)
		if isFunction && f.offset(function.Body.Lbrace) <= at && at+len(m.old) <= f.offset(function.End()) {
			return f.addTwin(function, m)
		}
	}
	return false
}

func (f *sourceFile) addTwin(function *ast.FuncDecl, m mutant) bool {
	twin := function.Name.Name + "With_" + strings.ReplaceAll(m.name, "-", "_")
	call, possible := callOf(function, twin)
	tail := f.text[f.offset(function.Name.End()):f.offset(function.End())]
	// A twin's recover would stop no panic, because the twin is not the function that was deferred.
	if !possible || strings.Contains(tail, "recover()") {
		return false
	}
	head := f.text[f.offset(function.Pos()):f.offset(function.Name.Pos())]
	f.twins = append(f.twins, head+twin+strings.Replace(tail, m.old, m.new, 1))
	statement := "return " + call
	if function.Type.Results == nil {
		statement = call + "; return"
	}
	f.switches[f.offset(function.Body.Lbrace)+1] += fmt.Sprintf("if mutantTurnedOn == %q { %s }; ", m.name, statement)
	return true
}

// callOf returns the call that passes a function's receiver and arguments on to its twin, if they all have names.
func callOf(function *ast.FuncDecl, twin string) (call string, possible bool) {
	receiver, types, arguments := namesOf(function.Recv), namesOf(function.Type.TypeParams), namesOf(function.Type.Params)
	call = strings.Join(append(receiver, twin), ".")
	if len(types) > 0 {
		call += "[" + strings.Join(types, ", ") + "]"
	}
	call += "(" + strings.Join(arguments, ", ") + ")"
	return call, !slices.Contains(slices.Concat(receiver, types, arguments), "_")
}

// namesOf gives "_" for a parameter that has no name, and puts dots after a variadic one.
func namesOf(fields *ast.FieldList) (names []string) {
	if fields == nil {
		return nil
	}
	for _, field := range fields.List {
		if len(field.Names) == 0 {
			names = append(names, "_")
		}
		for _, name := range field.Names {
			if _, variadic := field.Type.(*ast.Ellipsis); variadic && name.Name != "_" {
				names = append(names, name.Name+"...")
			} else {
				names = append(names, name.Name)
			}
		}
	}
	return names
}

// planted returns the file with its switches and twins. Every line keeps its number.
func (f *sourceFile) planted() []byte {
	text := f.text
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(f.switches))) {
		text = text[:at] + f.switches[at] + text[at:]
	}
	return []byte(text + "\n" + strings.Join(f.twins, "\n\n") + "\n")
}
