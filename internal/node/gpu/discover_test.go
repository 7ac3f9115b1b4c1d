package gpu

import (
	"fmt"
	"strings"
	"testing"

	"gorun/internal/lists"
	"gorun/internal/testutil/testenv"
	"gorun/internal/testutil/testmachine"
	"gorun/placement"
)

func TestDevicesAreNumberedAsTheirRuntimesDo(t *testing.T) {
	const nvidia, kfd = "proc/driver/nvidia/gpus/", "sys/class/kfd/kfd/topology/nodes/"
	for want, files := range map[string]map[string]string{
		"NVIDIA [{0 2-3 0000:20:00.0 GPU-b} {1 0-3 0000:30:00.0 GPU-c}]": {
			nvidia + "0000:10:00.0/information": "GPU UUID: \t GPU-a\nDevice Minor: \t 2\n",
			// another job's
			nvidia + "0000:20:00.0/information":              "GPU UUID: \t GPU-b\nDevice Minor: \t 1\n",
			nvidia + "0000:30:00.0/information":              "GPU UUID: \t GPU-c\nDevice Minor: \t 0\n",
			"dev/nvidia0":                                    "",
			"dev/nvidia1":                                    "",
			"sys/bus/pci/devices/0000:20:00.0/local_cpulist": "2-3\n",
			"sys/class/drm/renderD128/device/vendor":         "0x8086\n", "dev/dri/renderD128": "",
		},
		"AMD [{0 0-3 0000:d1:00.0 GPU-00000000000000ff} {1 0-3 0001:c1:00.0 GPU-0000000000000000}]": {
			kfd + "0/properties": "simd_count 0\n",
			kfd + "1/properties": "simd_count 4\nlocation_id 53504\ndomain 0\ndrm_render_minor 129\nunique_id 255\n",
			kfd + "2/properties": "simd_count 4\nlocation_id 49408\ndomain 1\ndrm_render_minor 128\n",
			"dev/dri/renderD128": "", "dev/dri/renderD129": "",
		},
		"Intel [{0 0-3 0000:4d:00.0 }]": {
			"sys/class/drm/renderD128/device/vendor": "0x8086\n", "sys/class/drm/card0/device/vendor": "0x8086\n",
			"sys/class/drm/renderD128/device/uevent": "DRIVER=i915\nPCI_SLOT_NAME=0000:4d:00.0\n",
			"dev/dri/renderD128":                     "",
		},
		"NVIDIA [{0 0-3 0000:20:00.0 GPU-b}]": {
			nvidia + "0000:10:00.0/information": "GPU UUID: \t GPU-a\nDevice Minor: \t 0\nGPU Excluded:\t Yes\n",
			nvidia + "0000:20:00.0/information": "GPU UUID: \t GPU-b\nDevice Minor: \t 1\nGPU Excluded:\t No\n",
			"dev/nvidia0":                       "", "dev/nvidia1": "",
		},
		// Two partitions of one card.
		"AMD [{0 2-3 0000:d1:00.0 GPU-0000000000000000} {1 2-3 0000:d1:00.0 GPU-0000000000000000}]": {
			kfd + "0/properties": "simd_count 4\nlocation_id 53504\ndrm_render_minor 128\n",
			kfd + "1/properties": "simd_count 4\nlocation_id 53505\ndrm_render_minor 129\n",
			"dev/dri/renderD128": "", "dev/dri/renderD129": "",
			"sys/bus/pci/devices/0000:d1:00.0/local_cpulist": "2-3\n",
		},
		" []": nil,
	} {
		found := fileSystem(testenv.Tree(t, files)).withGPUs(*testmachine.Server(2, 2, 1).Topology)
		if got := fmt.Sprintf("%s %v", found.GPUVendor, found.GPUs); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestNumbersAreRefusedWhereCUDAHasAnOrderOfItsOwn(t *testing.T) {
	machine := func(models ...string) fileSystem {
		files := map[string]string{}
		for i, model := range models {
			files[fmt.Sprintf("%s/0000:%d0:00.0/information", nvidiaDir, i)] =
				fmt.Sprintf("Model: \t\t %s\nGPU UUID: \t GPU-%d\nDevice Minor: \t %[2]d\n", model, i)
			files[fmt.Sprint("dev/nvidia", i)] = ""
		}
		return fileSystem(testenv.Tree(t, files))
	}
	alike, mixed := machine("A100", "A100", "A100"), machine("T400", "A100", "A100")
	const inSlurm = "SLURM_JOB_GPUS=1,2 SLURM_GPUS_ON_NODE=2 "
	for _, test := range []struct {
		on        fileSystem
		env, want string
	}{
		{alike, "CUDA_VISIBLE_DEVICES=0", "[0]"},
		{mixed, "", "[0 1 2]"},
		{mixed, "CUDA_VISIBLE_DEVICES=2,0,1", "[0 1 2]"},
		{mixed, "CUDA_VISIBLE_DEVICES=-1", "[]"},
		{mixed, "CUDA_VISIBLE_DEVICES=GPU-2", "[2]"},
		{mixed, "CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID", "[0]"},
		{mixed, strings.Join(InAnyOrder([]string{"CUDA_VISIBLE_DEVICES=0,1"}), " "), "[0 1]"},
		{mixed, inSlurm + "CUDA_VISIBLE_DEVICES=1,2", "[1 2]"},
		{mixed, inSlurm + "CUDA_VISIBLE_DEVICES=1,2 " + usersMark, "[1 2]"},
		{mixed, inSlurm + "CUDA_VISIBLE_DEVICES=1 " + usersMark, "(T400, A100)"},
		{mixed, "CUDA_VISIBLE_DEVICES=0,1", "(T400, A100)"},
		{mixed, "CUDA_VISIBLE_DEVICES=GPU-2,0 CUDA_DEVICE_ORDER=FASTEST_FIRST", "(T400, A100)"},
	} {
		found, err := test.on.discover(testmachine.Server(2, 2, 1).Topology, strings.Fields(test.env))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(lists.Map(found.GPUs, func(gpu placement.GPU) int { return int(gpu.ID) }))
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, want %s", test.env, got, test.want)
		}
	}
}
