package contract

import (
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/test/lab"
)

// These tests look at values and at the shapes of types, in whichever package
// of the binary they are. Moving or renaming an identifier doesn't affect them.
func TestSource(t *testing.T) {
	lab.SkipIfShort(t)
	t.Parallel()
	source := typeCheck(t)
	var objects []sets.Set[string]
	for _, expression := range source.info.Types {
		if fields, ok := expression.Type.(*types.Struct); ok {
			objects = append(objects, sets.New(jsonFields(fields)...))
		}
	}

	t.Run("states, reasons, labels and annotations", func(t *testing.T) { checkValues(t, usedStrings(source)) })
	t.Run("JSON fields", func(t *testing.T) {
		for _, line := range Read(t, "testdata/json.txt") {
			name, fields, _ := strings.Cut(line, ": ")
			if !slices.ContainsFunc(objects, func(object sets.Set[string]) bool {
				return object.HasAll(strings.Fields(fields)...)
			}) {
				t.Errorf("%s was released with the fields %s, and no struct has them all now", name, fields)
			}
		}
	})
	t.Run("registry package", func(t *testing.T) {
		registry := source.packages[module+"/registry"]
		if registry == nil {
			t.Fatal("the registry package has moved")
		}
		Check(t, "testdata/registry.txt", exportedAPI(registry))
	})
}

type sourceCode struct {
	packages map[string]*types.Package
	files    []*ast.File
	fset     *token.FileSet
	info     *types.Info
}

// typeCheck reads the module's packages that the binary is made of.
func typeCheck(t *testing.T) sourceCode {
	list := lab.Command{
		Path: "go",
		Args: []string{
			"list", "-buildvcs=false", "-deps", "-export", "-json=ImportPath,Dir,GoFiles,Export,Module", ".",
		},
		Dir: lab.RepoPath(t, "."), Env: []string{"CGO_ENABLED=0"},
	}
	fset, exports, packages := token.NewFileSet(), map[string]string{}, map[string]*types.Package{}
	info := &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{},
		Defs:  map[*ast.Ident]types.Object{},
		Uses:  map[*ast.Ident]types.Object{},
	}
	var all []*ast.File
	config := types.Config{
		Importer: importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) {
			return os.Open(exports[path])
		}),
	}
	// A package is listed after all that it imports.
	for decoder := json.NewDecoder(strings.NewReader(lab.Must(list.Output(t.Context()))(t))); decoder.More(); {
		var listed struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
			Module                  struct{ Main bool }
		}
		lab.Check(t, decoder.Decode(&listed))
		exports[listed.ImportPath] = listed.Export
		if !listed.Module.Main {
			continue
		}
		var files []*ast.File
		for _, name := range listed.GoFiles {
			files = append(files,
				lab.Must(parser.ParseFile(fset, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution))(t))
		}
		packages[listed.ImportPath] = lab.Must(config.Check(listed.ImportPath, fset, files, info))(t)
		all = append(all, files...)
	}
	return sourceCode{packages, all, fset, info}
}

func jsonFields(object *types.Struct) (names []string) {
	for i := range object.NumFields() {
		name, _, _ := strings.Cut(reflect.StructTag(object.Tag(i)).Get("json"), ",")
		if inner, ok := object.Field(i).Type().Underlying().(*types.Struct); ok && name == "" &&
			object.Field(i).Embedded() {
			names = append(names, jsonFields(inner)...)
		}
		names = append(names, name)
	}
	return names
}

func exportedAPI(pkg *types.Package) (facts []string) {
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			facts = append(facts, "const "+name+" "+describe(object.Type())+" = "+object.Val().ExactString())
		case *types.Var:
			facts = append(facts, "var "+name+" "+describe(object.Type()))
		case *types.Func:
			facts = append(facts, "func "+name+" "+describe(object.Type()))
		case *types.TypeName:
			facts = append(facts, typeAPI(name, object.Type())...)
		}
	}
	return facts
}

func typeAPI(name string, named types.Type) (facts []string) {
	kind := "struct"
	if object, ok := named.Underlying().(*types.Struct); ok {
		for field := range object.Fields() {
			if field.Exported() {
				facts = append(facts, "field "+name+"."+field.Name()+" "+describe(field.Type()))
			}
		}
	} else {
		kind = describe(named.Underlying())
	}
	for receiver, methods := range map[string]types.Type{name: named, "(*" + name + ")": types.NewPointer(named)} {
		for method := range types.NewMethodSet(methods).Methods() {
			if method.Obj().Exported() {
				facts = append(facts, "method "+receiver+"."+method.Obj().Name()+" "+describe(method.Type()))
			}
		}
	}
	return append(facts, "type "+name+" "+kind)
}

var unexportedType = regexp.MustCompile(`registry\.[a-z]\w*`)

// describe leaves out the names of parameters and of unexported types, on which no caller depends.
func describe(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var variables []*types.Var
			for variable := range tuple.Variables() {
				variables = append(variables, types.NewParam(token.NoPos, nil, "", variable.Type()))
			}
			return types.NewTuple(variables...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()),
			signature.Variadic())
	}
	text := types.TypeString(t, func(pkg *types.Package) string {
		return strings.TrimPrefix(pkg.Path(), "github.com/svcbridge/svcbridge/")
	})
	return unexportedType.ReplaceAllString(text, "unexported")
}
