package yamldoc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/diag"
)

// Fault is something wrong at a path in a YAML document.
type Fault struct {
	Path    []string
	Message string
	Hint    string
}

// Under moves the fault beneath a parent path.
func (f Fault) Under(parent ...string) Fault {
	f.Path = slices.Concat(parent, f.Path)
	return f
}

// In locates the fault in a document, which may be nil.
func (f Fault) In(file string, doc *Document) diag.Problem {
	p := diag.Problem{Position: diag.Position{File: file}, Check: diag.CheckCompile, Level: diag.Error, Message: f.Message, Hint: f.Hint}
	if doc != nil {
		p.Line, p.Column = doc.Position(f.Path...)
	}
	return p
}

// Decode fills a struct from a decoded YAML value by its JSON tags. Unlike
// encoding/json it goes on after a fault, says where each one is, and suggests
// the key that was meant.
func Decode[T any](value any, into *T) []Fault {
	var d decoder
	d.decode(value, reflect.ValueOf(into).Elem(), nil)
	return d.faults
}

type decoder struct{ faults []Fault }

func (d *decoder) decode(value any, into reflect.Value, path []string) {
	if value == nil && into.Kind() != reflect.Interface {
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(value, into.Elem(), path)
	case reflect.Struct:
		d.decodeStruct(value, into, path)
	case reflect.Map:
		d.decodeMap(value, into, path)
	case reflect.Slice:
		items, ok := value.([]any)
		if !ok {
			d.mismatch(path, "a list", "write it as [a, b], or as lines that start with -")
			return
		}
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			d.decode(item, into.Index(i), child(path, strconv.Itoa(i)))
		}
	default:
		d.decodeLeaf(value, into, path)
	}
}

func (d *decoder) decodeStruct(value any, into reflect.Value, path []string) {
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(into.Type()) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields[name] = f.Index
		}
	}
	known := slices.Sorted(maps.Keys(fields))
	entries, ok := value.(map[string]any)
	if !ok {
		d.mismatch(path, "a mapping", "its keys are "+strings.Join(known, ", "))
		return
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if index, ok := fields[key]; ok {
			d.decode(entries[key], into.FieldByIndex(index), child(path, key))
			continue
		}
		d.faults = append(d.faults, Fault{child(path, key), fmt.Sprintf("unknown key %q", key), diag.Choices(key, known)})
	}
}

func (d *decoder) decodeMap(value any, into reflect.Value, path []string) {
	entries, ok := value.(map[string]any)
	if !ok {
		d.mismatch(path, "a mapping", "write it as lines of key: value")
		return
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		element := reflect.New(into.Type().Elem()).Elem()
		d.decode(entries[key], element, child(path, key))
		into.SetMapIndex(reflect.ValueOf(key), element)
	}
}

const numberHint = "write only its digits, with no quotes and no unit"

func (d *decoder) decodeLeaf(value any, into reflect.Value, path []string) {
	raw, err := json.Marshal(value)
	if err == nil {
		dec := json.NewDecoder(bytes.NewReader(raw))
		dec.UseNumber()
		err = dec.Decode(into.Addr().Interface())
	}
	switch {
	case err == nil:
	case diag.Hint(err) != "":
		d.faults = append(d.faults, Fault{path, err.Error(), diag.Hint(err)})
	case into.Kind() == reflect.Bool:
		d.mismatch(path, "true or false", "")
	case into.CanInt():
		d.mismatch(path, "a whole number", numberHint)
	case into.CanUint():
		d.mismatch(path, fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-into.Type().Bits())), numberHint)
	default:
		d.mismatch(path, "text", "put it in quotes")
	}
}

func (d *decoder) mismatch(path []string, want, hint string) {
	name := "the file"
	if len(path) > 0 {
		name = strings.Join(path, ".")
	}
	d.faults = append(d.faults, Fault{path, name + " must be " + want, hint})
}

func child(path []string, keys ...string) []string { return slices.Concat(path, keys) }
