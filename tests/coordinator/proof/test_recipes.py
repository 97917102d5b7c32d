from coordinator.proof import recipes


def test_the_rules_of_a_target_are_found_in_order_and_not_by_trying_each():
    many = "".join(f"part{number}.o: part{number}.c\n" for number in range(5000))
    rules = recipes.Rules(recipes.blocks(f"%.o: any\n{many}$(LAST) b: named\n"), {"LAST": "part7.o"})
    assert [it.value.strip() for it in rules.making("part7.o")] == ["any", "part7.c", "named"]
    assert not any(rules.making(f"part{number}.h") for number in range(5000))
