<?xml version="1.0" encoding="UTF-8"?>
<topology version="2.0">
  <object type="Machine" cpuset="0xffff" complete_cpuset="0xffff" nodeset="0xf" complete_nodeset="0xf"
          allowed_cpuset="0xffff" allowed_nodeset="0xf">
    <object type="Package" os_index="0" cpuset="0xf" complete_cpuset="0xf" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0xf" complete_cpuset="0xf" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0300 [1a03:0000] [0000:0000] 00">
      </object>
      <object type="PCIDev" pci_busid="0000:03:00.0" pci_type="0200 [8086:0000] [0000:0000] 00">
        <object type="OSDev" name="eno1" osdev_type="2"/>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0xf0" complete_cpuset="0xf0" nodeset="0x2" complete_nodeset="0x2">
      <object type="NUMANode" os_index="1" cpuset="0xf0" complete_cpuset="0xf0" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="4" cpuset="0x10" complete_cpuset="0x10" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="5" cpuset="0x20" complete_cpuset="0x20" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="6" cpuset="0x40" complete_cpuset="0x40" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="7" cpuset="0x80" complete_cpuset="0x80" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PCIDev" pci_busid="0000:10:00.0" pci_type="0302 [10de:0000] [0000:0000] 00">
        <object type="OSDev" name="cuda0" osdev_type="5"/>
        <object type="OSDev" name="nvml0" osdev_type="1"/>
      </object>
      <object type="PCIDev" pci_busid="0000:11:00.0" pci_type="0207 [15b3:0000] [0000:0000] 00">
        <object type="OSDev" name="ib0" osdev_type="2"/>
        <object type="OSDev" name="mlx5_0" osdev_type="3"/>
      </object>
    </object>
    <object type="Package" os_index="2" cpuset="0xf00" complete_cpuset="0xf00" nodeset="0x4" complete_nodeset="0x4">
      <object type="NUMANode" os_index="2" cpuset="0xf00" complete_cpuset="0xf00" nodeset="0x4" complete_nodeset="0x4"/>
      <object type="PU" os_index="8" cpuset="0x100" complete_cpuset="0x100" nodeset="0x4" complete_nodeset="0x4"/>
      <object type="PU" os_index="9" cpuset="0x200" complete_cpuset="0x200" nodeset="0x4" complete_nodeset="0x4"/>
      <object type="PU" os_index="10" cpuset="0x400" complete_cpuset="0x400" nodeset="0x4" complete_nodeset="0x4"/>
      <object type="PU" os_index="11" cpuset="0x800" complete_cpuset="0x800" nodeset="0x4" complete_nodeset="0x4"/>
      <object type="PCIDev" pci_busid="0000:80:00.0" pci_type="0302 [10de:0000] [0000:0000] 00">
        <object type="OSDev" name="cuda1" osdev_type="5"/>
        <object type="OSDev" name="nvml1" osdev_type="1"/>
      </object>
      <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0302 [10de:0000] [0000:0000] 00">
        <object type="OSDev" name="cuda2" osdev_type="5"/>
        <object type="OSDev" name="nvml2" osdev_type="1"/>
      </object>
      <object type="PCIDev" pci_busid="0000:82:00.0" pci_type="0207 [15b3:0000] [0000:0000] 00">
        <object type="OSDev" name="ib1" osdev_type="2"/>
        <object type="OSDev" name="mlx5_1" osdev_type="3"/>
      </object>
    </object>
    <object type="Package" os_index="3" cpuset="0xf000" complete_cpuset="0xf000" nodeset="0x8" complete_nodeset="0x8">
      <object type="NUMANode" os_index="3" cpuset="0xf000" complete_cpuset="0xf000" nodeset="0x8" complete_nodeset="0x8"/>
      <object type="PU" os_index="12" cpuset="0x1000" complete_cpuset="0x1000" nodeset="0x8" complete_nodeset="0x8"/>
      <object type="PU" os_index="13" cpuset="0x2000" complete_cpuset="0x2000" nodeset="0x8" complete_nodeset="0x8"/>
      <object type="PU" os_index="14" cpuset="0x4000" complete_cpuset="0x4000" nodeset="0x8" complete_nodeset="0x8"/>
      <object type="PU" os_index="15" cpuset="0x8000" complete_cpuset="0x8000" nodeset="0x8" complete_nodeset="0x8"/>
      <object type="PCIDev" pci_busid="0000:c0:00.0" pci_type="0207 [8086:0000] [0000:0000] 00">
        <object type="OSDev" name="hfi1_0" osdev_type="3"/>
      </object>
      <object type="PCIDev" pci_busid="0000:c1:00.0" pci_type="0200 [17db:0000] [0000:0000] 00">
        <object type="OSDev" name="hsn0" osdev_type="2"/>
      </object>
    </object>
  </object>
  <distances2 type="NUMANode" nbobjs="4" kind="5" indexing="os">
    <indexes length="8">0 1 2 3 </indexes>
    <u64values length="48">10 20 30 20 20 10 20 30 30 20 10 20 20 30 20 10 </u64values>
  </distances2>
</topology>
