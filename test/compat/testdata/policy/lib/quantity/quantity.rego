# METADATA
# title: Kubernetes quantities
# description: |
#   Compares quantities by value, as the API server reads them. It stores 0.1Gi
#   as 107374182400m, which units.parse_bytes takes for megabytes.
#
#   Every function takes a string or a number, and is undefined for anything
#   that is no quantity. Check `valid` first, and report what fails it.
package remit.lib.quantity

# METADATA
# description: True if q is a quantity.
valid(q) if _parts(q)

# METADATA
# description: True if q is a quantity above zero.
positive(q) if {
	[sign, digits, _, _] := _parts(q)
	sign != "-"
	trim(digits, "0") != ""
}

# METADATA
# description: True if a is more than b.
exceeds(a, b) if nanos(a) > nanos(b)

# METADATA
# description: |
#   The exact value of q in billionths, as a whole number. Like Kubernetes, it
#   rounds a finer value away from zero, and caps a binary one at 2^63-1.
nanos(q) := _signed(sign, magnitude) if {
	[sign, digits, decimals, suffix] := _parts(q)
	magnitude := _magnitude(_integer(digits), 9 - decimals, suffix)
}

# Gives the sign, the digits without their point, how many followed it, and the suffix.
# The length and the exponent are bounded so that every value fits a Rego number.
_parts(q) := [sign, digits, count(fraction), suffix] if {
	text := _text(q)
	count(text) <= 100
	[[_, sign, whole, fraction, suffix]] := regex.find_all_string_submatch_n(
		`^([+-]?)([0-9]*)(?:\.([0-9]*))?([KMGTPE]i|[numkMGTPE]|[eE][+-]?0*[0-9]{1,2}|)$`,
		text, 1,
	)
	digits := concat("", [whole, fraction])
	digits != ""
}

_text(q) := trim_space(q) if is_string(q)

_text(q) := json.marshal(q) if is_number(q)

_binary_shifts := {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}

_decimal_powers := {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}

_magnitude(n, power, suffix) := min([scaled, 9223372036854775807000000000]) if {
	scaled := _times_ten(bits.lsh(n, _binary_shifts[suffix]), power)
} else := scaled if {
	scaled := _times_ten(n, power + _decimal_powers[suffix])
} else := _times_ten(n, power + _exponent(suffix))

_exponent(suffix) := _signed(substring(suffix, 1, 1), _integer(trim_left(suffix, "eE+-")))

# Moves the decimal point in the text, because Rego's arithmetic can round.
_times_ten(n, power) := _integer(concat("", [json.marshal(n), zeros])) if {
	power > 0
	zeros := concat("", ["0" | some _ in numbers.range(1, power)])
} else := _round_up(_integer(kept), _integer(trim_prefix(digits, kept))) if {
	digits := json.marshal(n)
	kept := substring(digits, 0, max([0, count(digits) + power]))
}

_round_up(n, remainder) := n + 1 if {
	remainder != 0
} else := n

_integer(digits) := to_number(significant) if {
	significant := trim_left(digits, "0")
	significant != ""
} else := 0

_signed(sign, n) := to_number(concat("", ["-", json.marshal(n)])) if {
	sign == "-"
	n != 0
} else := n
