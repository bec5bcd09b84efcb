package strictjson

import (
	"reflect"
	"slices"
	"strings"
)

// Field is a struct's field that encoding/json takes for a member of the struct's object.
type Field struct {
	reflect.StructField
	// Member is its name in JSON.
	Member string
	// Behind is the embedded struct that a pointer must lead to for the field to exist, or nil.
	Behind reflect.Type
}

// Has reports whether the field's tag has an option, such as "omitzero".
func (f Field) Has(option string) bool {
	return slices.Contains(strings.Split(f.Tag.Get("json"), ",")[1:], option)
}

// Quoted reports whether the field is a number, a boolean or a string that is written inside a string.
func (f Field) Quoted() bool { return f.Has("string") && isQuotable(f.Type) }

// Fields returns the members of a struct's object. Those of an embedded struct follow the outer struct's own.
func Fields(t reflect.Type) (fields []Field) {
	structs, behind := []reflect.Type{t}, []reflect.Type{nil}
	for i := 0; i < len(structs); i++ {
		for f := range structs[i].Fields() {
			inner, innerBehind := f.Type, behind[i]
			if inner.Kind() == reflect.Pointer {
				inner, innerBehind = inner.Elem(), inner.Elem()
			}
			embedded := f.Anonymous && inner.Kind() == reflect.Struct
			switch name := TagName(f); {
			case f.Tag.Get("json") == "-", !f.IsExported() && !embedded:
			case name != "":
				fields = append(fields, Field{f, name, behind[i]})
			case !embedded:
				fields = append(fields, Field{f, f.Name, behind[i]})
			case !slices.Contains(structs, inner):
				structs, behind = append(structs, inner), append(behind, innerBehind)
			}
		}
	}
	return fields
}
