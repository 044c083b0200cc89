package resil

import "github.com/resilgen/resilgen/internal/settings"

func (c *core) checkStore(values settings.Values) error {
	if values.Text("store") == "redis" {
		return values["store"].Errorf("store is redis, but the registry has no store")
	}
	return nil
}
