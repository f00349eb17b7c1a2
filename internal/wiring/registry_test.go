package wiring

import (
	"log/slog"
	"testing"

	"redoflow/internal/config/configtest"
	"redoflow/internal/metrics"
	"redoflow/internal/registry/registrytest"
	"redoflow/internal/sink/kafka/kafkatest"
	"redoflow/internal/target"
	"redoflow/internal/target/targettest"
	"redoflow/internal/vfs"
)

func TestAvroMeetsTheContract(t *testing.T) {
	targettest.Run(t, func(t *testing.T) targettest.Destination {
		cluster, registry, topic := kafkatest.Start(t), registrytest.Start(t), kafkatest.Name()
		cfg := configtest.Parse(t, `name: test
source: {logs: [redo]}
state: %s
tables: [APP.*]
targets:
  - kafka: {brokers: [%s], format: avro, registry: %s, topic: %s}
`, t.TempDir(), cluster.Address, registry.URL, topic)
		setup := TargetSetup{
			Config: cfg, Target: &cfg.Targets[0], Budget: Budget(cfg), Log: slog.New(slog.DiscardHandler), Metrics: new(metrics.Run),
			FS: vfs.OS,
		}
		return targettest.Destination{
			New: func() target.Target {
				built, err := setup.Build(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				return built
			},
			IDs: func() (ids []int) {
				for _, r := range cluster.Read(topic+".APP.ITEM", 1) {
					id := registry.Decode(r.Value)["after"].(map[string]any)["ID"].(int32)
					if key := registry.Decode(r.Key); key["ID"] != id {
						t.Errorf("row %d has the key %v", id, key)
					}
					ids = append(ids, int(id))
				}
				return ids
			},
		}
	})
}
