"""Small files, written as other programs write them."""

import io
import zipfile

import numpy as np
from PIL import Image


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def image(values, form="PNG", **settings):
    buffer = io.BytesIO()
    Image.fromarray(values).save(buffer, form, **settings)
    return buffer.getvalue()


def text(table, delimiter=" "):
    return "".join(delimiter.join(f"{value:.10g}" for value in row) + "\n" for row in table)


def obj(points, faces):
    lines = [f"v {line}" for line in text(points).splitlines()]
    return "\n".join([*lines, *("f " + " ".join(str(at + 1) for at in face) for face in faces)])


def text_ply(points, faces):
    return (
        f"ply\nformat ascii 1.0\nelement vertex {len(points)}\n"
        + "".join(f"property double {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
        + text(points)
        + text([len(face), *face] for face in faces)
    )


def dome(rows=20, columns=24):
    """(rows, columns, 3) millimetres, as a camera at the origin sees a mound 400 mm away."""
    down, right = np.mgrid[:rows, :columns] - np.reshape([rows, columns], (2, 1, 1)) / 2
    depth = 400 + 0.1 * (down**2 + right**2) + np.random.default_rng(0).normal(0, 0.05, down.shape)
    return np.dstack([right / 200 * depth, down / 200 * depth, depth]).round(3)


def grid_faces(rows, columns):
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.vstack([first + np.r_[0, columns, 1], first + np.r_[1, columns, columns + 1]])


def threemf(resources, build, unit="millimeter", **more_models):
    def model(resources, build):
        base = "http://schemas.microsoft.com/3dmanufacturing"
        return (
            f'<model unit="{unit}" xmlns="{base}/core/2015/02" xmlns:p="{base}/production/2015/06">'
            f"<resources>{resources}</resources><build>{build}</build></model>"
        )

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        kind = "http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"
        link = f'<Relationship Id="r" Target="/3D/Main.model" Type="{kind}"/>'
        archive.writestr("_rels/.rels", f"<Relationships>{link}</Relationships>")
        archive.writestr("3D/Main.model", model(resources, build))
        for name, objects in more_models.items():
            archive.writestr(f"3D/{name}.model", model(objects, ""))
    return buffer.getvalue()


def threemf_object(number, mesh, kind="model"):
    vertices = "".join('<vertex x="{}" y="{}" z="{}"/>'.format(*each) for each in mesh.vertices)
    faces = "".join('<triangle v1="{}" v2="{}" v3="{}"/>'.format(*each) for each in mesh.faces)
    return (
        f'<object id="{number}" type="{kind}"><mesh><vertices>{vertices}</vertices>'
        f"<triangles>{faces}</triangles></mesh></object>"
    )


def step(cylinders, prefix=".MILLI."):
    """Solid cylinders along z, each given as (x, radius, height)."""
    entities = []

    def add(entity):
        entities.append(entity)
        return f"#{len(entities)}"

    def point(x, z):
        return add(f"CARTESIAN_POINT('',({x:f},0.,{z:f}))")

    up, along = add("DIRECTION('',(0.,0.,1.))"), add("DIRECTION('',(1.,0.,0.))")

    def bound(edge, sense):
        oriented = add(f"ORIENTED_EDGE('',*,*,{edge},{sense})")
        loop = add(f"EDGE_LOOP('',({oriented}))")
        return add(f"FACE_BOUND('',{loop},.T.)")

    solids = []
    for x, radius, height in cylinders:
        faces, rims = [], []
        for z, sense, opposite in ((0, ".F.", ".T."), (height, ".T.", ".F.")):
            axes = add(f"AXIS2_PLACEMENT_3D('',{point(x, z)},{up},{along})")
            start = add(f"VERTEX_POINT('',{point(x + radius, z)})")
            circle, plane = add(f"CIRCLE('',{axes},{radius:f})"), add(f"PLANE('',{axes})")
            edge = add(f"EDGE_CURVE('',{start},{start},{circle},.T.)")
            faces.append(add(f"ADVANCED_FACE('',({bound(edge, sense)}),{plane},{sense})"))
            rims.append(bound(edge, opposite))
        side = add(f"CYLINDRICAL_SURFACE('',{axes},{radius:f})")
        faces.append(add(f"ADVANCED_FACE('',({','.join(rims)}),{side},.T.)"))
        shell = add(f"CLOSED_SHELL('',({','.join(faces)}))")
        solids.append(add(f"MANIFOLD_SOLID_BREP('',{shell})"))
    length = add(f"(LENGTH_UNIT() NAMED_UNIT(*) SI_UNIT({prefix},.METRE.))")
    angle = add("(NAMED_UNIT(*) PLANE_ANGLE_UNIT() SI_UNIT($,.RADIAN.))")
    context = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3) GLOBAL_UNIT_ASSIGNED_CONTEXT(({length},{angle})) "
        "REPRESENTATION_CONTEXT('',''))"
    )
    shape = add(f"ADVANCED_BREP_SHAPE_REPRESENTATION('',({','.join(solids)}),{context})")
    application = add("APPLICATION_CONTEXT('')")
    discipline = add(f"PRODUCT_CONTEXT('',{application},'mechanical')")
    product = add(f"PRODUCT('pins','pins','',({discipline}))")
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    stage = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{application},'design')")
    definition = add(f"PRODUCT_DEFINITION('design','',{version},{stage})")
    owner = add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
    add(f"SHAPE_DEFINITION_REPRESENTATION({owner},{shape})")
    return (
        "ISO-10303-21;\nHEADER;\nFILE_DESCRIPTION((''),'2;1');\n"
        "FILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\nDATA;\n"
        + "".join(f"#{number} = {entity};\n" for number, entity in enumerate(entities, 1))
        + "ENDSEC;\nEND-ISO-10303-21;\n"
    )


def iges_tube(radius, height):
    """In inches: a line turned about the z axis."""
    parameters = [
        "110,0,0,0,0,0,1;",
        f"110,{radius},0,0,{radius},0,{height};",
        "120,1,3,0,6.2831853;",
    ]
    settings = ",,1Ha,1Ha,1Ha,1Ha,32,38,6,308,15,1Ha,1.,1,4HINCH,1,1.,,1E-6,9.,,,11,0;"
    lines = [f"{'':72}S{1:7}", f"{settings:72}G{1:7}"]
    for at, entity in enumerate(parameters):
        kind, status = entity[:3], "00010000" if at < 2 else "00000000"
        rows = [kind, at + 1, 0, 0, 0, 0, 0, 0, status], [kind, 0, 0, 1, 0, "", "", "", 0]
        for number, row in enumerate(rows, 2 * at + 1):
            lines.append("".join(f"{cell:>8}" for cell in row) + f"D{number:7}")
    lines += [f"{entity:64}{2 * at + 1:8}P{at + 1:7}" for at, entity in enumerate(parameters)]
    return "\n".join([*lines, f"{'S      1G      1D      6P      3':72}T{1:7}\n"])
