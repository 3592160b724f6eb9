package yamldoc

import (
	"encoding/base64"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const notPlain = yaml.DoubleQuotedStyle | yaml.SingleQuotedStyle | yaml.LiteralStyle | yaml.FoldedStyle

var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// scalar resolves a node by the rules of YAML 1.1, which Kubernetes follows.
// A date stays the string that was written, and so does a value with an unknown tag.
func scalar(n *yaml.Node) (any, *Error) {
	if n.Style&yaml.TaggedStyle == 0 {
		if n.Style&notPlain != 0 {
			return n.Value, nil
		}
		return plain(n.Value), nil
	}
	value, fits := plain(n.Value), false
	switch n.Tag {
	case "!!null":
		fits = value == nil
	case "!!bool":
		_, fits = value.(bool)
	case "!!int":
		_, fits = value.(int64)
	case "!!float":
		if whole, ok := value.(int64); ok {
			value = float64(whole)
		}
		_, fits = value.(float64)
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(n.Value)
		// Going through runes replaces invalid bytes as JSON encoding does.
		value, fits = string([]rune(string(data))), err == nil
	default:
		return n.Value, nil
	}
	if !fits {
		return nil, errorAt(n, "the value is not a valid %s", n.Tag) // It could be a password.
	}
	return value, nil
}

func plain(s string) any {
	switch s {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	switch first := s[0]; {
	case first == '.':
		if f, err := strconv.ParseFloat(s, 64); err == nil {
			return f
		}
	case first == '+' || first == '-' || (first >= '0' && first <= '9'):
		if n, ok := number(strings.ReplaceAll(s, "_", "")); ok {
			return n
		}
	}
	return s
}

func number(s string) (any, bool) {
	if last := s[max(len(s)-1, 0):]; last == "m" || last == "i" { // A quantity, for which each attempt below would make an error.
		return nil, false
	}
	if i, err := strconv.ParseInt(s, 0, 64); err == nil {
		return i, true
	}
	if u, err := strconv.ParseUint(s, 0, 64); err == nil {
		return float64(u), true
	}
	if decimal.MatchString(s) {
		f, err := strconv.ParseFloat(s, 64)
		return f, err == nil
	}
	bits, binary := strings.CutPrefix(s, "0b") // Kubernetes takes a sign after the prefix too.
	i, err := strconv.ParseInt(bits, 2, 64)
	return i, binary && err == nil
}

// scalarValue is what remains of a scalar after the trip through JSON that
// every manifest makes: 1.0 and 1e9 arrive as integers.
func scalarValue(n *yaml.Node) (any, *Error) {
	value, err := scalar(n)
	f, isFloat := value.(float64)
	if !isFloat {
		return value, err
	}
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return nil, errorAt(n, "%s is not a number that JSON can hold: quote it if it is text", n.Value)
	}
	if i, err := strconv.ParseInt(strconv.FormatFloat(f, 'f', -1, 64), 10, 64); err == nil {
		return i, nil
	}
	return f, nil
}

// keyText gives a key as Kubernetes spells it: "on" becomes "true".
func keyText(n *yaml.Node) (string, *Error) {
	target := resolve(n)
	if target.Kind != yaml.ScalarNode {
		return "", errorAt(n, "a key must be text, not a list or a map (is this a template with {{ }} in it?)")
	}
	value, err := scalar(target)
	if err != nil {
		return "", err
	}
	switch value := value.(type) {
	case string:
		return value, nil
	case bool:
		return strconv.FormatBool(value), nil
	case int64:
		return strconv.FormatInt(value, 10), nil
	case float64:
		return floatKeys.Replace(strconv.FormatFloat(value, 'g', -1, 32)), nil
	}
	return "", errorAt(n, "a key cannot be null: quote it if it is text")
}

var floatKeys = strings.NewReplacer("+Inf", ".inf", "-Inf", "-.inf", "NaN", ".nan")

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
