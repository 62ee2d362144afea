from manual.generated import ROOT, rewrite

for path in rewrite(ROOT):
    print(path)
