use mcp_postgresql::order::Order;

#[test]
fn lists_end_as_the_standard_library_would_sort_them() {
    let mut rng = fastrand::Rng::with_seed(1);
    for length in 0..200 {
        let items: Vec<(u8, usize)> = (0..length).map(|place| (rng.u8(..20), place)).collect();
        let (mut expected, mut by_key, mut by_comparison) = (items.clone(), items.clone(), items);
        expected.sort_by_key(|item| item.0);
        by_key.order_by_key(|item| item.0);
        by_comparison.order_by(|a, b| a.0.cmp(&b.0));
        assert_eq!((&by_key, &by_comparison), (&expected, &expected));
    }
}
