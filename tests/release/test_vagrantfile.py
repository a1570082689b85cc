"""Runs Vagrant itself on the Vagrantfile, with stand-ins for the hypervisors, and sees what it tries to download."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.helpers import ROOT, skip_outside_ci
from zcube.live.view.server import DEFAULT_PORT

pytestmark = pytest.mark.slow
UBUNTU = "https://cloud-images.ubuntu.com/jammy/current/jammy-server-cloudimg-amd64-vagrant.box"
REGISTRY = "http://127.0.0.1:9"

# Vagrant downloads with curl, and gives it the URL last. This one notes the URL, and reads only files.
CURL = """#!/bin/sh
for url; do :; done
case $url in file://*) exec {curl} "$@" ;; esac
echo "$url" >>{log}
exit 6
"""


class Host:
    """A user's machine: a clone, and a Vagrant that has no boxes yet."""

    def __init__(self, folder):
        self.folder = folder
        self.clone = folder / "my clone"
        for name in ("my clone", "home", "bin"):
            (folder / name).mkdir()
        shutil.copy(ROOT / "Vagrantfile", self.clone)
        shutil.copy(Path(__file__).with_name("providers.rb"), folder / "home/Vagrantfile")
        (folder / "downloads").touch()
        (folder / "bin/curl").write_text(CURL.format(curl=shutil.which("curl"), log=folder / "downloads"))
        (folder / "bin/curl").chmod(0o755)

    def vagrant(self, *arguments, providers="virtualbox", cpu="x86_64", **variables):
        environment = {
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            "HOME": self.folder,
            "LANG": "C.UTF-8",
            "VAGRANT_HOME": self.folder / "home",
            "VAGRANT_CHECKPOINT_DISABLE": "1",
            "VAGRANT_SERVER_URL": REGISTRY,
            "TEST_PROVIDERS": providers,
            "TEST_HOST_CPU": cpu,
        }
        command = ["vagrant", *arguments]
        return subprocess.run(command, cwd=self.clone, env=environment | variables, capture_output=True, text=True)

    def up(self, **options):
        done = self.vagrant("up", **options)
        assert done.returncode == 0, done.stdout + done.stderr
        assert self.downloads() == set()
        return json.loads((self.clone / "started.json").read_text())

    def downloads(self):
        return set((self.folder / "downloads").read_text().split())

    def make_box(self, name, provider):
        (self.folder / "metadata.json").write_text(json.dumps({"provider": provider}))
        with tarfile.open(self.clone / name, "w") as box:
            box.add(self.folder / "metadata.json", "metadata.json")

    def keep_registry_box(self, provider):
        """Leaves the box of release 0.1.0 as Vagrant stores one that came from the registry."""
        box = self.folder / "home/boxes/bento-VAGRANTSLASH-debian-12"
        (box / "1.0" / provider).mkdir(parents=True)
        (box / "1.0" / provider / "metadata.json").write_text(json.dumps({"provider": provider}))
        (box / "metadata_url").write_text(f"{REGISTRY}/bento/debian-12")


@pytest.fixture
def host(tmp_path):
    if not shutil.which("vagrant"):
        skip_outside_ci("vagrant is not installed; scripts/test --full installs it")
    return Host(tmp_path)


def test_the_vagrantfile_is_valid(host):
    (host.folder / "home/Vagrantfile").unlink()
    done = host.vagrant("validate", "--ignore-provider")
    assert done.returncode == 0, done.stderr


def test_virtualbox_asks_only_ubuntus_own_site_for_its_box(host):
    host.vagrant("up", providers="virtualbox libvirt docker", ZCUBE_BOX="")
    assert host.downloads() == {UBUNTU}


@pytest.mark.parametrize(
    ("provider", "cpu"),
    [("libvirt", "x86_64"), ("parallels", "arm64"), ("vmware_desktop", "x86_64"), ("virtualbox", "aarch64")],
)
def test_a_provider_without_a_box_downloads_nothing_and_says_what_to_do(host, provider, cpu):
    done = host.vagrant("up", providers=provider, cpu=cpu)
    assert done.returncode == 1
    assert f"no default box for {provider}" in done.stderr
    assert "vagrant up --provider docker" in done.stderr
    assert host.downloads() == set()


def test_docker_is_chosen_before_a_provider_without_a_box(host):
    started = host.up(providers="virtualbox parallels docker", cpu="arm64")
    assert started["provider"] == "docker"
    assert started["box"] is None
    assert started["privileged"]
    assert started["ssh"] == ["-L", f"127.0.0.1:{DEFAULT_PORT}:127.0.0.1:{DEFAULT_PORT}"]


def test_docker_takes_the_limits_and_the_base_image_but_no_box(host):
    variables = {"ZCUBE_CPUS": "3", "ZCUBE_MEMORY_MB": "2048", "ZCUBE_BASE_IMAGE": "mine", "ZCUBE_BOX": "some/box"}
    started = host.up(providers="docker", VAGRANT_DEFAULT_PROVIDER="docker", **variables)
    assert started["create_args"] == ["--init", "--cpus", "3", "--memory", "2048m"]
    assert "BASE_IMAGE=mine" in started["build_args"]


@pytest.mark.parametrize("provider", ["virtualbox", "libvirt"])
def test_a_box_that_was_built_in_the_clone_is_used(host, provider):
    host.make_box(f"zcube-{provider}.box", provider)
    started = host.up(providers=f"{provider} docker")
    assert started["provider"] == provider
    assert started["box"] == "zcube"


def test_a_box_that_was_added_is_used_when_its_file_is_gone(host):
    host.make_box("zcube-libvirt.box", "libvirt")
    host.up(providers="libvirt")
    (host.clone / "zcube-libvirt.box").unlink()
    assert host.up(providers="libvirt")["box"] == "zcube"


def test_a_vm_takes_the_cpus_and_the_memory(host):
    host.make_box("zcube-virtualbox.box", "virtualbox")
    started = host.up(ZCUBE_CPUS="3", ZCUBE_MEMORY_MB="2048")
    assert ["pre-boot", ["modifyvm", "id", "--cpus", 3]] in started["customizations"]
    assert ["pre-boot", ["modifyvm", "id", "--memory", "2048"]] in started["customizations"]


def test_a_box_is_added_under_the_name_that_is_given(host):
    host.make_box("mine.box", "parallels")
    assert host.up(providers="parallels docker", ZCUBE_BOX="mine", ZCUBE_BOX_URL="mine.box")["box"] == "mine"


def test_another_url_gives_another_box(host):
    host.make_box("first.box", "virtualbox")
    host.make_box("second.box", "virtualbox")
    assert host.up(ZCUBE_BOX_URL="first.box")["box"] != host.up(ZCUBE_BOX_URL="second.box")["box"]


def test_a_box_from_the_registry_can_be_named_while_vagrant_has_it(host):
    host.keep_registry_box("virtualbox")
    assert host.up(ZCUBE_BOX="bento/debian-12")["box"] == "bento/debian-12"


@pytest.mark.parametrize("provider", ["virtualbox", "parallels"])
def test_an_existing_vm_keeps_its_box_and_does_not_ask_the_registry(host, provider):
    host.keep_registry_box(provider)
    machine = host.clone / ".vagrant/machines/default" / provider
    machine.mkdir(parents=True)
    (machine / "id").write_text("made-by-release-0.1.0")
    (machine / "box_meta").write_text(json.dumps({"name": "bento/debian-12", "version": "1.0"}))
    assert host.up(providers=f"{provider} docker")["box"] == "bento/debian-12"
