"""Where the public datasets are, who made them and under which terms."""

from dataclasses import dataclass

from thermoskl.datasets._download import Archive

_MENDELEY = "https://data.mendeley.com/public-files/datasets/{}/files/{}/file_downloaded"


@dataclass(frozen=True)
class Dataset:
    """A public recording; `name` is also its folder in the cache and on a mirror."""

    name: str
    archives: tuple[Archive, ...]
    frame_rate: float
    unit: str
    description: str
    licence: str
    citation: str


PEEK_PANEL = Dataset(
    name="peek_panel",
    archives=(
        Archive(
            "originalData.zip",
            _MENDELEY.format("jrsb4b9yy5", "d01f1ed6-eeb3-4d86-8b10-cf70838efdf1"),
            "0962fbb6e4dbbca2d7d545399c11204371a4e72cba8877d98afa4103f0d31a03",
        ),
        Archive(
            "annotatedData.zip",
            _MENDELEY.format("jrsb4b9yy5", "7758b5e6-3c8a-4cf5-afd8-94d9ccc8c194"),
            "f57fc8289e84800e7a1f9971560d235eaaf75def01a0c548aea73ab77aec88ca",
        ),
    ),
    frame_rate=55.0,
    unit="counts",
    description=(
        "Pulsed thermography of a carbon/PEEK panel with nine Kapton inserts: 1034 frames of "
        "234 x 234 grey levels at 55 Hz. Fourteen frames are missing, so the times, which come "
        "from the file numbers, have gaps. The mask is the union of the authors' per-frame masks."
    ),
    licence="CC BY 4.0",
    citation=(
        "Garcia Vargas and Fernandes (2025), Thermal Inspection Dataset for Defect Segmentation "
        "in CFRP Laminates, Mendeley Data, https://doi.org/10.17632/jrsb4b9yy5.1"
    ),
)

CFRP_PLATE = Dataset(
    name="cfrp_plate",
    archives=(
        Archive(
            "CFRP-006_facq-145Hz_s-Front_Img-2000.zip",
            _MENDELEY.format("v4knrwgj9y", "a88624e0-63fc-4616-9fac-93866a9542eb"),
            "8775d8ad380074c1b7ba37ea933f59c6da282108d86d578f496d1b264aea2dee",
        ),
    ),
    frame_rate=145.0,
    unit="degC",
    description=(
        "A flashed carbon-fibre plate with 25 Teflon inserts 0.2 to 1.0 mm deep: 2000 frames of "
        "512 x 512 in deg C at 145 Hz. The flash falls between frames 5 and 10. There is no mask."
    ),
    licence="CC BY 4.0",
    citation=(
        "Erazo-Aux et al. (2020), Thermal imagery from composite material academic samples, "
        "Mendeley Data, https://doi.org/10.17632/v4knrwgj9y.2"
    ),
)

STEEL_PLATE = Dataset(
    name="steel_plate",
    archives=(
        Archive(
            "MS-facq-50Hz-air-cir-1_0-999.zip",
            "https://researchdata.lib.polyu.edu.hk/api/access/datafile/701",
            "0e7fbce21f15df22463a1994122817ec7309619fb76fae74cdb477f043659718",
        ),
    ),
    frame_rate=50.0,
    unit="degC",
    description=(
        "Pulsed thermography of a mild steel plate with eleven flat-bottom holes: 1000 frames of "
        "480 x 640 in deg C at 50 Hz. There is no mask. The licence rules out commercial use."
    ),
    licence="CC BY-NC 4.0",
    citation=(
        "Yu, Chung, Lau, Lai, Sham and Ho (2025), Thermal imaging dataset from mild steel plate "
        "inspected by pulsed thermography with interface differences, PolyU Research Data "
        "Repository, https://doi.org/10.60933/PRDR/HJYNZB"
    ),
)

SIMULATED_INCLUSION = Dataset(
    name="simulated_inclusion",
    archives=(
        Archive(
            "expected2.hdf5",
            "https://raw.githubusercontent.com/voidsy-gmbh/pyThermoNDT/"
            "884c9f8be7d652dce2eaef51d137fedb4b7f58b1/"
            "tests/assets/integration/simulation/expected2.hdf5",
            "c37340cb8c371dca900835131aa99f9adf6daa8b2e6bb99749efe1c3c73ab9ca",
        ),
    ),
    frame_rate=1 / 0.02907854,
    unit="degC",
    description=(
        "A finite-element simulation of a flash on an anisotropic plate 3.6 mm thick, with one "
        "elliptical inclusion 0.85 mm deep and its true mask: 1000 frames of 100 x 100 in deg C "
        "over 29 s, with no noise. A pixel is 0.2 mm, and the diffusivity through the plate is "
        "4.47e-7 m^2/s."
    ),
    licence="Apache-2.0",
    citation="voidsy GmbH, pyThermoNDT, https://github.com/voidsy-gmbh/pyThermoNDT",
)
