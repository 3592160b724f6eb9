package admission

import (
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// asKubernetesReads makes the decoder accept what the API server's own does.
var asKubernetesReads = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decodeRequest reads an AdmissionReview. Its error never quotes the body.
func decodeRequest(body []byte) (*request, error) {
	var asked review
	err := json.Unmarshal(body, &asked, asKubernetesReads)
	if err != nil || asked.Request == nil || (asked.Request.Object == nil && asked.Request.OldObject == nil) {
		return nil, errors.New("the body is not an admission.k8s.io/v1 AdmissionReview with an object")
	}
	return asked.Request, nil
}

// object is a Kubernetes object with the values that client-go would decode,
// less its managedFields. Those are often half of a review, and no rule may read them.
type object map[string]any

// level says where a value lies in an object, as far as finding managedFields needs.
type level int

const (
	top level = iota
	inMetadata
	elsewhere
)

func (o *object) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := readValue(decoder, top)
	fields, isObject := value.(map[string]any)
	if err == nil && !isObject && value != nil {
		return errors.New("it is not an object")
	}
	*o = fields
	return err
}

func readValue(decoder *jsontext.Decoder, at level) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return readFields(decoder, at)
	case '[':
		return readItems(decoder)
	case '"':
		return token.String(), nil
	case '0':
		text := token.String()
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(text, 64)
	case 't', 'f':
		return token.Bool(), nil
	}
	return nil, nil
}

func readFields(decoder *jsontext.Decoder, at level) (map[string]any, error) {
	fields := map[string]any{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return fields, err
		}
		switch name := token.String(); {
		case at == top && name == "metadata":
			fields[name], err = readValue(decoder, inMetadata)
		case at == inMetadata && name == "managedFields":
			_, err = decoder.ReadValue()
		default:
			fields[name], err = readValue(decoder, elsewhere)
		}
		if err != nil {
			return nil, err
		}
	}
}

func readItems(decoder *jsontext.Decoder) ([]any, error) {
	items := []any{}
	for decoder.PeekKind() != ']' {
		item, err := readValue(decoder, elsewhere)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := decoder.ReadToken()
	return items, err
}
