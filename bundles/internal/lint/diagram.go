package lint

// formula is a boolean function of numbered variables, as a node of a reduced,
// ordered binary decision diagram. Equal functions are equal numbers.
type formula int32

const (
	never formula = iota
	always
)

// maxDecisions bounds the work on one diagram.
const maxDecisions = 1 << 18

type decision struct {
	variable  int
	low, high formula
}

// diagram holds formulas. Once it is full, its answers mean nothing.
type diagram struct {
	decisions []decision
	numbers   map[decision]formula
	chosen    map[[3]formula]formula
}

func newDiagram() *diagram {
	leaf := decision{variable: -1}
	return &diagram{decisions: []decision{leaf, leaf}, numbers: map[decision]formula{}, chosen: map[[3]formula]formula{}}
}

func (d *diagram) full() bool { return len(d.chosen) > maxDecisions }

func (d *diagram) decide(variable int, low, high formula) formula {
	if low == high {
		return low
	}
	key := decision{variable, low, high}
	f, ok := d.numbers[key]
	if !ok {
		f = formula(len(d.decisions))
		d.decisions, d.numbers[key] = append(d.decisions, key), f
	}
	return f
}

func (d *diagram) variable(v int) formula { return d.decide(v, never, always) }

func (d *diagram) not(f formula) formula    { return d.choose(f, never, always) }
func (d *diagram) and(f, g formula) formula { return d.choose(f, g, never) }
func (d *diagram) or(f, g formula) formula  { return d.choose(f, always, g) }

// choose is "if condition then yes else no". Later variables lie nearer the
// root, so that adding a new one to a long conjunction takes one step.
func (d *diagram) choose(condition, yes, no formula) formula {
	switch {
	case condition == always || yes == no:
		return yes
	case condition == never || d.full():
		return no
	case yes == always && no == never:
		return condition
	}
	key := [3]formula{condition, yes, no}
	if f, ok := d.chosen[key]; ok {
		return f
	}
	top := max(d.decisions[condition].variable, d.decisions[yes].variable, d.decisions[no].variable)
	low, high := key, key
	for i, f := range key {
		if at := d.decisions[f]; at.variable == top {
			low[i], high[i] = at.low, at.high
		}
	}
	f := d.decide(top, d.choose(low[0], low[1], low[2]), d.choose(high[0], high[1], high[2]))
	d.chosen[key] = f
	return f
}

// given fixes the chosen variables to one value.
func (d *diagram) given(f formula, value bool, chosen func(variable int) bool) formula {
	return d.eliminate(f, chosen, func(low, high formula) formula {
		if value {
			return high
		}
		return low
	})
}

// forSome holds where some values of the chosen variables make f hold.
func (d *diagram) forSome(f formula, chosen func(variable int) bool) formula {
	return d.eliminate(f, chosen, d.or)
}

func (d *diagram) eliminate(f formula, chosen func(int) bool, merge func(low, high formula) formula) formula {
	done := map[formula]formula{never: never, always: always}
	var visit func(formula) formula
	visit = func(f formula) formula {
		result, ok := done[f]
		if ok {
			return result
		}
		at := d.decisions[f]
		if low, high := visit(at.low), visit(at.high); chosen(at.variable) {
			result = merge(low, high)
		} else {
			result = d.decide(at.variable, low, high)
		}
		done[f] = result
		return result
	}
	return visit(f)
}
