# The paper's comparison on its five biomedical data sets.
data_sets:
  Breast Aesthetics: {config: ../paper/breast-aesthetics.yaml}
  Cervix-MobileODT: {config: ../paper/cervix.yaml}
  Mobbio: {config: ../paper/mobbio.yaml}
  Teeth-ISBI: {config: ../paper/teeth-isbi.yaml}
  Teeth-UCV: {config: ../paper/teeth-ucv.yaml}
methods:
  CE: {}
  O2: {regularizers: [O2]}
  CSNP: {regularizers: [CSNP]}
  CSDT: {regularizers: [CSDT]}
  O2+CSNP: {regularizers: [O2, CSNP]}
  ordinal: {config: {model: {head: ordinal}}}
  cumulative: {config: {model: {head: cumulative}}}
weights: [0.1, 1, 10, 100, 1000, 10000]
folds: 5
