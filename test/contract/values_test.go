package contract

import (
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/svcbridge/svcbridge/test/lab"
)

const module = "github.com/svcbridge/svcbridge"

// stringsByPlace has the strings that the binary's code uses. A place is one of the module's string
// types, or else the file that spells the string out.
type stringsByPlace map[string]sets.Set[string]

// usedStrings leaves out a constant that is declared and never used, since users can't meet it.
func usedStrings(source sourceCode) stringsByPlace {
	found, used := stringsByPlace{}, sets.New[string]()
	// An importer has objects of its own for another package's names, so they are compared as text.
	id := func(object types.Object) string { return object.Pkg().Path() + "." + object.Name() }
	for _, object := range source.info.Uses {
		if object.Pkg() != nil {
			used.Insert(id(object))
		}
	}
	isUsed := func(name *ast.Ident) bool {
		declared, isConstant := source.info.Defs[name].(*types.Const)
		return !isConstant || used.Has(id(declared))
	}
	for _, file := range source.files {
		ast.Inspect(file, func(node ast.Node) bool {
			if spec, ok := node.(*ast.ValueSpec); ok {
				return slices.ContainsFunc(spec.Names, isUsed)
			}
			expression, ok := node.(ast.Expr)
			if !ok {
				return true
			}
			// A conversion would hide the type of the constant inside it.
			_, converts := expression.(*ast.CallExpr)
			value := source.info.Types[expression].Value
			if converts || value == nil || value.Kind() != constant.String {
				return true
			}
			if place, ours := source.placeOf(expression); ours {
				found[place] = found[place].Union(sets.New(constant.StringVal(value)))
			}
			_, concatenates := expression.(*ast.BinaryExpr)
			return concatenates
		})
	}
	return found
}

// placeOf returns false for a value of another module's type, such as Kubernetes' own reason
// "Forbidden", which must not stand in for ours. The MCS API's reasons are ours to give.
func (s sourceCode) placeOf(expression ast.Expr) (place string, ours bool) {
	if named, ok := types.Unalias(s.info.TypeOf(expression)).(*types.Named); ok {
		from := named.Obj().Pkg().Path()
		return named.String(), strings.HasPrefix(from, module) || strings.HasPrefix(from, "sigs.k8s.io/mcs-api/")
	}
	if selector, ok := expression.(*ast.SelectorExpr); ok {
		expression = selector.Sel
	}
	position := expression.Pos()
	if name, ok := expression.(*ast.Ident); ok {
		position = s.info.Uses[name].Pos()
	}
	return s.fset.Position(position).Filename, true
}

func (s stringsByPlace) hasTogether(values ...string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s)), func(place sets.Set[string]) bool {
		return place.HasAll(values...)
	})
}

func checkValues(t *testing.T, used stringsByPlace) {
	for _, value := range Read(t, "testdata/values.txt") {
		if !used.hasTogether(value) {
			t.Errorf("%q was released, and no code uses that value now", value)
		}
	}
	// A common word has several meanings: "held" is a state, a flag and a metric's result. It is
	// known for a state only by the other states beside it.
	for _, line := range Read(t, "testdata/enumerations.txt") {
		name, values, _ := strings.Cut(line, ": ")
		if !used.hasTogether(strings.Fields(values)...) {
			t.Errorf("%s were released as %s, and no one type or file has them all now", name, values)
		}
	}
}

// These values stand alone in the code, and are common words there. So the binary is asked.
func TestValuesOfFlags(t *testing.T) {
	lab.SkipIfShort(t)
	t.Parallel()
	refusing, consul := refusingCluster(t), "CONSUL_HTTP_ADDR="+serve(t, http.StatusForbidden, "")
	for _, line := range Read(t, "testdata/arguments.txt") {
		args := append([]string{"check", refusing}, strings.Fields(line)...)
		// Code 2 would be for the command line, and 1 is for the servers that refuse.
		result := lab.RunSvcbridge(t, lab.Command{Args: args, Env: []string{consul}})
		if result.Code != 1 {
			t.Errorf("%s was released, and now exits with %d:\n%s", line, result.Code, result.Stderr)
		}
	}
}
