package isolate

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/rendered"
)

// The codec copies a value between two runs of one program. Neither gob nor JSON
// will do: a result's objects share their roots by pointer, keep the Go type of
// each number, and have functions that locate their fields. It copies every
// field but those tagged isolate:"-", and refuses what it cannot copy whole.

// dynamicTypes are those that an interface other than error may hold.
var dynamicTypes = []reflect.Type{
	reflect.TypeFor[string](), reflect.TypeFor[bool](), reflect.TypeFor[int](), reflect.TypeFor[int64](),
	reflect.TypeFor[uint64](), reflect.TypeFor[float64](), reflect.TypeFor[json.Number](),
	reflect.TypeFor[map[string]any](), reflect.TypeFor[[]any](), reflect.TypeFor[bundles.Object](),
	reflect.TypeFor[map[string]string](), reflect.TypeFor[[]string](),
}

var (
	errorType   = reflect.TypeFor[error]()
	locatorType = reflect.TypeFor[rendered.Locator]()
	timeType    = reflect.TypeFor[time.Time]()
)

// maxDepth is above the nesting that the YAML and JSON decoders accept.
const maxDepth = 50_000

// fields lists the fields of an addressable struct that are copied, unexported ones too.
func fields(v reflect.Value) (all []reflect.Value) {
	for i := range v.NumField() {
		if field := v.Type().Field(i); field.Tag.Get("isolate") != "-" {
			all = append(all, reflect.NewAt(field.Type, unsafe.Pointer(v.Field(i).UnsafeAddr())).Elem()) //nolint:gosec // It is the field's own address and type.
		}
	}
	return all
}

type pointer struct {
	to      reflect.Type
	address uintptr
}

type encoder struct {
	out      []byte
	pointers map[pointer]int
	// locators are the functions that were met. Each is sent as its place in this list.
	locators []rendered.Locator
	err      error
}

// encode encodes what a pointer points at.
func (e *encoder) encode(value any) ([]byte, error) {
	e.pointers = map[pointer]int{}
	e.value(reflect.ValueOf(value).Elem())
	return e.out, e.err
}

func (e *encoder) count(n int) { e.out = binary.AppendVarint(e.out, int64(n)) }

func (e *encoder) text(s string) {
	e.count(len(s))
	e.out = append(e.out, s...)
}

func (e *encoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		e.text(v.String())
	case kind == reflect.Bool && v.Bool():
		e.count(1)
	case kind == reflect.Bool:
		e.count(0)
	case v.CanInt():
		e.out = binary.AppendVarint(e.out, v.Int())
	case v.CanUint():
		e.out = binary.AppendUvarint(e.out, v.Uint())
	case v.CanFloat():
		e.out = binary.AppendUvarint(e.out, math.Float64bits(v.Float()))
	case v.Type() == timeType:
		e.text(v.Interface().(time.Time).Format(time.RFC3339Nano))
	case kind == reflect.Struct:
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		for _, field := range fields(copied) {
			e.value(field)
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			e.value(v.Index(i))
		}
	case v.IsZero():
		e.count(-1)
	default:
		e.reference(v)
	}
}

// reference encodes a value of a kind that can be nil, and is not.
func (e *encoder) reference(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Slice:
		e.count(v.Len())
		for i := range v.Len() {
			e.value(v.Index(i))
		}
	case kind == reflect.Map:
		e.count(v.Len())
		for key, value := range v.Seq2() {
			e.value(key)
			e.value(value)
		}
	case kind == reflect.Pointer:
		key := pointer{v.Type(), v.Pointer()}
		if id, seen := e.pointers[key]; seen {
			e.count(id)
			return
		}
		e.count(len(e.pointers))
		e.pointers[key] = len(e.pointers)
		e.value(v.Elem())
	case v.Type() == errorType:
		err := v.Interface().(error)
		e.count(0)
		e.text(err.Error())
		e.text(diag.Hint(err))
	case v.Type() == locatorType:
		e.count(len(e.locators))
		e.locators = append(e.locators, v.Interface().(rendered.Locator))
	case kind == reflect.Interface && slices.Contains(dynamicTypes, v.Elem().Type()):
		e.count(slices.Index(dynamicTypes, v.Elem().Type()))
		e.value(v.Elem())
	default:
		e.err = fmt.Errorf("a %T cannot be passed between the server and its renderer", v.Interface())
	}
}

type decoder struct {
	in       []byte
	pointers []reflect.Value
	locate   func(locator int, path []string) diag.Position
	depth    int
}

// decode fills in what a pointer points at. The data is not trusted: whatever is wrong with it is an error.
func decode(data []byte, into any, locate func(int, []string) diag.Position) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is malformed: %v", cause)
		}
	}()
	d := decoder{in: data, locate: locate}
	if d.value(reflect.ValueOf(into).Elem()); len(d.in) > 0 {
		return errors.New("it is malformed: there is more after its end")
	}
	return nil
}

func number[T any](d *decoder, read func([]byte) (T, int)) T {
	value, size := read(d.in)
	if size <= 0 {
		panic("it ends early")
	}
	d.in = d.in[size:]
	return value
}

func (d *decoder) count() int { return int(number(d, binary.Varint)) }

func (d *decoder) text() string {
	n := d.count()
	s := string(d.in[:n:len(d.in)])
	d.in = d.in[n:]
	return s
}

func (d *decoder) fresh(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	d.value(v)
	return v
}

func (d *decoder) value(v reflect.Value) {
	if d.depth++; d.depth > maxDepth {
		panic("it is nested too deeply")
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(d.text())
	case kind == reflect.Bool:
		v.SetBool(d.count() == 1)
	case v.CanInt():
		v.SetInt(number(d, binary.Varint))
	case v.CanUint():
		v.SetUint(number(d, binary.Uvarint))
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(number(d, binary.Uvarint)))
	case v.Type() == timeType:
		at, err := time.Parse(time.RFC3339Nano, d.text())
		if err != nil {
			panic(err)
		}
		v.Set(reflect.ValueOf(at))
	case kind == reflect.Struct:
		for _, field := range fields(v) {
			d.value(field)
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			d.value(v.Index(i))
		}
	default:
		if n := d.count(); n >= 0 {
			d.reference(v, n)
		}
	}
	d.depth--
}

// reference decodes a value that is not nil. N is its length, or says which pointer, function or type it is.
func (d *decoder) reference(v reflect.Value, n int) {
	switch kind, t := v.Kind(), v.Type(); {
	case (kind == reflect.Slice || kind == reflect.Map) && n > len(d.in):
		panic("a list is longer than the data")
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(t, n, n))
		for i := range n {
			d.value(v.Index(i))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMapWithSize(t, n))
		for range n {
			v.SetMapIndex(d.fresh(t.Key()), d.fresh(t.Elem()))
		}
	case kind == reflect.Pointer && n == len(d.pointers):
		made := reflect.New(t.Elem())
		d.pointers = append(d.pointers, made)
		d.value(made.Elem())
		v.Set(made)
	case kind == reflect.Pointer:
		v.Set(d.pointers[n])
	case t == errorType:
		message, hint := d.text(), d.text()
		v.Set(reflect.ValueOf(diag.WithHint(errors.New(message), hint)))
	case t == locatorType:
		locate := d.locate
		v.Set(reflect.ValueOf(rendered.Locator(func(path ...string) diag.Position { return locate(n, path) })))
	default:
		v.Set(d.fresh(dynamicTypes[n]))
	}
}
