package taskctx

// ForgetLeakProfile undoes the effect that a test which reads that profile has on all later alarms.
func ForgetLeakProfile() {
	for i := range alarmClocks {
		c := &alarmClocks[i]
		c.mu.Lock()
		c.strong = false
		c.mu.Unlock()
	}
}
