package remit.lib.quantity_test

import data.remit.lib.quantity

test_one_value_has_many_spellings if {
	quantity.nanos("0.1Gi") == quantity.nanos("107374182400m")
	quantity.nanos("1024Gi") == quantity.nanos("1Ti")
	every spelling in ["1G", "1e9", "1E+9", "1000M", "+1.G", " 1G ", 1000000000, 1e9] {
		quantity.nanos(spelling) == 1000000000000000000
	}
}

test_the_smallest_step_counts if {
	quantity.exceeds("1099511627776000000001n", "1Ti")
	not quantity.exceeds("1099511627776", "1Ti")
	not quantity.exceeds("-2Ti", "1Ti")
}

test_a_finer_value_is_rounded_away_from_zero if {
	quantity.nanos("0.1n") == 1
	quantity.nanos("-1.5n") == -2
	quantity.nanos("1e-30") == 1
}

test_anything_else_is_no_quantity if {
	every q in ["", "1GB", "1gi", "1K", "1 Gi", "Gi", "1e", "1e1.5", "0x10", "${SIZE}", null, true, [], {}] {
		not quantity.valid(q)
		not quantity.nanos(q)
	}
}

test_positive if {
	quantity.positive("0.001")
	every q in [0, "0", "0.0Gi", "0e3", "-1", "many"] {
		not quantity.positive(q)
	}
}
