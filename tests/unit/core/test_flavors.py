import pytest

from nova_green.core.flavors import image_tie, needs_of, tie_to_host, with_image

MIXED, ISOLATED = {"hw:cpu_policy": "mixed"}, {"hw:emulator_threads_policy": "isolate"}


@pytest.mark.parametrize(
    ("extra_specs", "image", "cpus"),
    [
        ({}, {"hw_cpu_policy": "dedicated"}, {"PCPU": 8}),
        ({"hw:cpu_policy": "dedicated"}, {"hw_cpu_policy": "shared"}, {"PCPU": 8}),
        (ISOLATED, {"hw_cpu_policy": "dedicated"}, {"PCPU": 9}),
        (ISOLATED, {}, {"VCPU": 8}),
        (MIXED | {"hw:cpu_dedicated_mask": "0-3, ^2,7"}, {}, {"VCPU": 4, "PCPU": 4}),
        (MIXED | ISOLATED | {"hw:cpu_dedicated_mask": "^0-1"}, {}, {"VCPU": 2, "PCPU": 7}),
        (MIXED | {"hw:cpu_realtime_mask": "^0"}, {"hw_cpu_realtime_mask": "1-2"}, {"VCPU": 6, "PCPU": 2}),
        (MIXED, {"hw_cpu_realtime_mask": "x,6-999999999"}, {"VCPU": 6, "PCPU": 2}),
    ],
)
def test_the_cpus_that_nova_allocates(extra_specs, image, cpus):
    assert needs_of(8, 0, 0, with_image(extra_specs, image)).resources == cpus


def test_an_image_can_ask_for_traits():
    image = {"trait:CUSTOM_A": "required", "hw_cpu_thread_policy": "isolate", "tags": []}
    needs = needs_of(1, 1, 0, with_image({}, image))
    assert (needs.required_traits, needs.forbidden_traits) == ({"CUSTOM_A"}, {"HW_CPU_HYPERTHREADING"})


@pytest.mark.parametrize("name", ["ephemeral_encryption", "mem_encryption", "tpm_version"])
def test_a_secret_ties_a_server_whether_its_flavor_or_its_image_asks_for_it(name):
    assert (tie_to_host({f"hw:{name}": "1"}), image_tie({f"hw_{name}": "1"})) == (f"hw:{name}", f"hw_{name}")
    assert not tie_to_host({f"hw:{name}": "No"}) and not image_tie({f"hw_{name}": False})
