package list

// Each calls fn on all the items, even if a callback within it calls Goexit.
func Each[T any](items []T, fn func(T)) {
	defer func() {
		if len(items) > 0 {
			Each(items, fn)
		}
	}()
	for len(items) > 0 {
		item := items[0]
		items = items[1:]
		fn(item)
	}
}
